// Works out the thought markers of a template that no family describes.

import { fromJson } from "../jinja/from-json.ts";
import { compileTemplate } from "../jinja/template.ts";
import { plain } from "../jinja/text.ts";
import type { Syntax } from "../syntax.ts";

type Found = Pick<Syntax, "thought" | "frame">;

const TAG = String.raw`<[^<>\s]+>|\[[^[\]\s]+\]|◁[^◁▷\s]+▷`;
const NAMES_THOUGHT = /think|thought|reason/i;
/** How an opener's spelling differs from its closer's. */
const PAIRS = [
  ["/", ""],
  ["end", "start"],
  ["end", "begin"],
  ["END", "START"],
  ["END", "BEGIN"],
] as const;

/** By how the template writes a past thought, or else by a pair of tags in its source that are named for one. */
export const findThought = (template: string): Found => fromRendering(template) ?? fromSource(template) ?? {};

function fromRendering(template: string): Found | undefined {
  const reasoning = "probe_thought";
  const answer = {
    role: "assistant",
    content: "probe_answer",
    reasoning,
    reasoning_content: reasoning,
    thinking: reasoning,
  };
  const variables = { messages: [{ role: "user", content: "probe" }, answer], enable_thinking: true, thinking: true };
  let rendering: string;
  try {
    rendering = plain(
      compileTemplate(template)(new Map(Object.entries(variables).map(([key, value]) => [key, fromJson(value)]))),
    );
  } catch {
    return undefined;
  }
  const around = new RegExp(`(${TAG})(\\s*)${reasoning}(\\s*)(${TAG})(\\s*)([^]{0,80}?)probe_answer`);
  const [, open, first = "", last = "", close, after = "", header = ""] = around.exec(rendering) ?? [];
  if (!open || !close) return undefined;
  // The tag may open the answer too, as the last of a header. What stands before it then tells the two apart.
  const opener = header.includes(open)
    ? new RegExp(`assistant([^]{1,40}?)\\s*${reasoning}`).exec(rendering)?.[1]
    : open;
  if (!opener) return undefined;
  const frame = header ? { open: [header], close: [] } : undefined;
  return { thought: { open: [opener.trimStart()], close, padding: [first, last, after] }, frame };
}

function fromSource(template: string): Found | undefined {
  const tags = new Set(template.match(new RegExp(TAG, "g"))?.filter((tag) => NAMES_THOUGHT.test(tag)));
  for (const close of tags) {
    const open = PAIRS.map(([from, to]) => close.replace(from, to)).find((tag) => tag !== close && tags.has(tag));
    if (open) return { thought: { open: [open], close, padding: ["\n", "\n", "\n\n"] } };
  }
  return undefined;
}
