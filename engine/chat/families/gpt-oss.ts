// The reasoning and tool-call syntax of gpt-oss.

import type { Family } from "../family.ts";
import { either, gap, NAME, type Part, rarely, usually } from "../syntax.ts";

const channel: Part[] = ["<|channel|>", either(["commentary"], ["analysis"])];
const recipient: Part[] = [" to=functions.", NAME];
const contentType = either([gap(" "), "<|constrain|>", gap(), "json"], [" json"], [" code"], [gap()]);
/** Models sometimes open a header twice. */
const falseStart = rarely("<|channel|>", "commentary", rarely(" to=assistant"));

/**
 * OpenAI's harmony format. The recipient of a call may come before its channel.
 *
 *     <|channel|>analysis<|message|>REASONING<|end|><|start|>assistant<|channel|>final<|message|>TEXT<|return|>
 *     <|channel|>commentary to=functions.f <|constrain|>json<|message|>{...}<|call|>
 */
export const gptOss: Family = {
  name: "gpt-oss",
  signs: ["<|channel|>", "<|message|>", "<|start|>"],
  toolCallParsers: ["openai"],
  reasoningParsers: ["openai_gptoss"],
  ends: ["<|return|>", "<|call|>"],
  neverEnds: ["<|end|>"],
  efforts: ["low", "medium", "high"],
  // Request text cannot become a marker here, so a message may spell one.
  waived: /message containing <\|channel\|> tags/,
  thought: { open: ["<|channel|>", "analysis", "<|message|>"], close: "<|end|>", padding: ["", "", ""] },
  channels: {
    next: ["<|start|>", "assistant"],
    answer: [falseStart, "<|channel|>", "final", rarely(contentType), "<|message|>"],
    preamble: [falseStart, "<|channel|>", "commentary", "<|message|>"],
    recipient: " to=",
    body: "<|message|>",
  },
  calls: {
    starts: [],
    head: [
      either([falseStart, ...channel, ...recipient, rarely(...channel)], [...recipient, usually(...channel)]),
      contentType,
      "<|message|>",
      gap(),
    ],
    arguments: { kind: "json" },
    tail: [],
  },
};
