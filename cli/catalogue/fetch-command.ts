// The private first word that starts a process which fetches a model.

export const fetchCommand = "__fetch";
