// Reads the keys of `--api-key-file`.

import { fileText } from "./readers.ts";

/** A key, which may be in quotes, and then perhaps white space, `#` and its owner's name. */
const LINE = /^("[^"]+"|'[^']+'|.+?)(?:\s+#.*)?$/;

/** A key in quotes is accepted with them too, since a quote may be a part of it. No message repeats a key. */
export function readKeyFile(file: string): string[] {
  // Files that were joined have a BOM at the start of a line, which `trim` removes.
  const lines = fileText(file)
    .split(/\r\n?|\n/)
    .map((line) => line.trim());
  const keys = lines.flatMap((line, index) => {
    if (line === "" || line.startsWith("#")) return [];
    const typed = LINE.exec(line)?.[1] ?? line;
    const key = typed.replace(/^(["'])(.*)\1$/, "$2").trim();
    const place = `${file}, line ${index + 1},`;
    if (key === "") throw new Error(`${place} has an empty key`);
    if (/^[ -~]+$/.test(typed)) return [...new Set([key, typed])];
    throw new Error(`${place} holds a character that is not printable ASCII. Put # before a key's name`);
  });
  if (keys.length === 0) throw new Error(`${file} holds no key. Write one a line, in quotes if it starts with #`);
  return keys;
}
