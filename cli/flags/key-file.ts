// Reads a file of API keys and their names.

import type { ApiKey } from "../../api/http/key-guard.ts";
import { fileText, path } from "./readers.ts";

export interface KeyFile {
  readonly path: string;
  readonly text: string;
  readonly keys: readonly ApiKey[];
}

/** A key, which may be in quotes, and then perhaps white space, `#` and its owner's name. */
const LINE = /^("[^"]+"|'[^']+'|.+?)(?:\s+#(.*))?$/;

/** A key in quotes is accepted with them too, since a quote may be a part of it. No message repeats a key. */
export function parseKeys(text: string, file: string): ApiKey[] {
  // Files that were joined have a BOM at the start of a line, which `trim` removes.
  const lines = text.split(/\r\n?|\n/).map((line) => line.trim());
  const keys = lines.flatMap((line, index): ApiKey[] => {
    if (line === "" || line.startsWith("#")) return [];
    const [, typed = line, comment = ""] = LINE.exec(line) ?? [];
    const key = typed.replace(/^(["'])(.*)\1$/, "$2").trim();
    const place = `${file}, line ${index + 1},`;
    if (key === "") throw new Error(`${place} has an empty key`);
    // What follows a second # is a remark, and stays out of the log.
    const name = /[^#\s][^#]*/.exec(comment)?.[0].trim();
    if (/^[ -~]+$/.test(typed)) return [{ spellings: key === typed ? [key] : [key, typed], name }];
    throw new Error(`${place} holds a character that is not printable ASCII. Put # before a key's name`);
  });
  if (keys.length === 0) throw new Error(`${file} holds no key. Write one a line, in quotes if it starts with #`);
  return keys;
}

export function readKeyFile(file: string): KeyFile {
  const text = fileText(file);
  return { path: path(file), text, keys: parseKeys(text, file) };
}
