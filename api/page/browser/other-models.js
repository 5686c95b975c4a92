// Says what a model that does not chat is for, and how to call it.

import { ask, keyField, Refused } from "./client.js";
import { curlCommand } from "./curl.js";
import { messageOf } from "./dom.js";

/** An embedding model can rerank too, so it comes first. */
const USES = [
  { purpose: "an embedding model: it turns texts into vectors", path: "v1/embeddings", fields: { input: "Hello" } },
  {
    purpose: "a reranker: it scores documents against a query",
    path: "v1/rerank",
    fields: { query: "Which is a fruit?", documents: ["An apple", "A chair"] },
  },
];

/**
 * The message for a failed request with messages. The list of models does not say what each is for, so where the
 * model or the messages as a whole are refused, each other use is tried.
 * @param {unknown} error
 * @param {unknown} model
 * @returns {Promise<string>}
 */
export async function explain(error, model) {
  const mayNotChat = error instanceof Refused && error.status === 400 && /^(model|messages)$/.test(error.field ?? "");
  for (const { purpose, path, fields } of mayNotChat ? USES : []) {
    const body = { model, ...fields };
    if (!(await ask(path, body).catch(() => undefined))) continue;
    const command = curlCommand(new URL(path, location.href).href, body, keyField.value.trim() !== "");
    return `${model} is ${purpose}, and does not chat. Call it like this:\n${command}`;
  }
  return messageOf(error);
}
