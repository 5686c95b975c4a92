// Gets a request's documents into its prompt: through the template if that shows them, and otherwise as text.

import { stringifyExact } from "../../../common/exact-json.ts";
import type { Json, JsonObject } from "../../../common/json.ts";

const textOf = (value: Json | undefined): string => (typeof value === "string" ? value : stringifyExact(value ?? null));

/** The key of its longest value. */
function bodyKey(document: JsonObject): string | undefined {
  const sizes = Object.entries(document).map(([key, value]) => ({ key, size: textOf(value).length }));
  return sizes.sort((a, b) => b.size - a.size)[0]?.key;
}

/** Templates differ in the keys that they read, so each shape among the documents is tried. */
export function showsDocuments(
  documents: readonly JsonObject[],
  render: (documents: readonly JsonObject[]) => string | undefined,
): boolean {
  const mark = crypto.randomUUID();
  const shapes = new Map(documents.map((each) => [JSON.stringify([bodyKey(each), Object.keys(each)]), each]));
  const trials = [...shapes.values()].map((each, index) => ({
    ...each,
    [bodyKey(each) ?? "text"]: `${mark}-${index}-`,
  }));
  const shown = new Set(render(trials)?.match(new RegExp(`${mark}-\\d+-`, "g")));
  return shown.size === trials.length;
}

/** The tags show the model where a passage ends and its instructions go on. */
export function writeDocuments(documents: readonly JsonObject[]): string {
  const written = documents.map(({ text, ...others }) => {
    const headers = Object.entries(others).map(([key, value]) => `${key}: ${textOf(value)}`);
    return ["<document>", ...headers, ...(text === undefined ? [] : [textOf(text)]), "</document>"].join("\n");
  });
  return written.join("\n");
}
