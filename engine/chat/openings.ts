// Decides where in an answer a call or a thought really begins. The parser and the grammar both go by this.

import type { Vocabulary } from "../tokenizer/vocabulary.ts";
import { atFirstMarker, isCompound, splitTag } from "./split-tag.ts";
import { type CallSyntax, either, holdsName, type Part, type ThoughtSyntax } from "./syntax.ts";

/** One of a family's starts, in a model's tokens. Without its proof, the tag is only mentioned. */
export interface Opening {
  /** Text that the template writes just before a marker `tag`. */
  readonly lead: string;
  readonly tag: string;
  readonly isMarker: boolean;
  readonly ownLine: boolean;
  /** The text that shows a call to have begun. */
  readonly proof: readonly Part[];
  /** A marker that must follow `proof`. It is the first of `rest`. */
  readonly provingMarker: string | undefined;
  /** Whether the name comes at once, so that the proof is a word with no space before it. */
  readonly provedByWord: boolean;
  /** What remains before the name. */
  readonly rest: readonly Part[];
}

export const WORD_CHARACTER = "[A-Za-z0-9_]";

export function splitHead({ head }: CallSyntax): { before: readonly Part[]; named: readonly Part[] } {
  const fork = head.findIndex(holdsName);
  return { before: head.slice(0, fork), named: head.slice(fork) };
}

/** The proof runs to the first word or marker of the markup, or to the quote of a JSON key. */
export function openingsOf(calls: CallSyntax, vocabulary: Vocabulary): Opening[] {
  return calls.starts.map((start) => {
    const { lead, marker, rest: ownRest } = atFirstMarker(start.tag, vocabulary);
    const later = [...(start.rest ?? []), ...splitHead(calls).before];
    const parts = [
      ...ownRest,
      ...later.flatMap<Part>((part) => (typeof part === "string" ? splitTag(part, vocabulary) : part)),
    ];
    let length = 0;
    let provingMarker: string | undefined;
    for (const [index, part] of parts.entries()) {
      if (typeof part !== "string") {
        if (part.kind === "gap") continue;
        break;
      }
      if (vocabulary.marker(part) !== undefined) {
        if (marker !== undefined) [length, provingMarker] = [index, part];
        break;
      }
      length = index + 1;
      // A model that quotes the first key as Python does is making a call, and the grammar leads it back to JSON.
      if (/^"\w/.test(part)) parts.splice(index, 1, either(['"'], ["'"]), part.slice(1));
      if (index >= ownRest.length && /\w/.test(part)) break;
    }
    const isMarker = marker !== undefined;
    return {
      lead: isMarker ? lead : "",
      tag: marker ?? lead,
      isMarker,
      ownLine: !isMarker && start.ownLine === true,
      proof: parts.slice(0, length),
      provingMarker,
      provedByWord: isMarker && length === 0 && provingMarker === undefined,
      rest: parts.slice(length),
    };
  });
}

/** Where a thought can open after the answer has begun. Nobody writes a control-like opener as a word. */
export function laterThoughts({ open }: ThoughtSyntax, vocabulary: Vocabulary): "anywhere" | "line" | "nowhere" {
  const [tag] = open;
  if (open.length > 1 || isCompound(tag, vocabulary)) return "nowhere";
  const token = vocabulary.marker(tag);
  return token !== undefined && (vocabulary.isControl(token) || /^<[|｜]/.test(tag)) ? "anywhere" : "line";
}
