// The reasoning and tool-call syntax of Kimi K3.

import type { Family } from "../family.ts";
import { either, gap, ID, NAME, usually } from "../syntax.ts";

const [OPEN, CLOSE, SEP] = ["<|open|>", "<|close|>", "<|sep|>"];
const open = (name: string): string => OPEN + name + SEP;
const close = (name: string): string => CLOSE + name + SEP;
const CALL = `${OPEN}call tool="`;
const TYPES = ["string", "number", "boolean", "null", "object", "array", "integer"].map((type) => [`"${type}"`]);

/**
 * Kimi K3 writes XML with tokens for its brackets. In ordinary brackets, a turn reads:
 *
 *     <think>REASONING</think><response>TEXT</response>
 *     <tools><call tool="f" index="1"><argument key="KEY" type="string">VALUE</argument></call></tools></message>
 */
export const kimiK3: Family = {
  name: "kimi-k3",
  signs: [OPEN, CLOSE, SEP],
  toolCallParsers: ["kimi_k3"],
  reasoningParsers: ["kimi_k3"],
  ends: ["<|end_of_msg|>"],
  thinkingSwitch: "thinking",
  markers: [OPEN, CLOSE, SEP],
  thought: { open: [open("think")], close: close("think"), padding: ["", "", ""] },
  frame: {
    open: [open("response")],
    close: [either([close("response"), usually(close("message"))], [close("message")])],
  },
  calls: {
    starts: [{ tag: open("tools"), rest: [gap(), CALL] }],
    head: [NAME, '"', usually(' index="', ID, '"'), SEP],
    arguments: {
      kind: "tagged",
      beforeKey: `${OPEN}argument key="`,
      afterKey: ['"', usually(" type=", either(...TYPES)), SEP],
      stringSign: '"string"',
      valueEnd: close("argument"),
      afterValue: "",
    },
    tail: [close("call")],
    again: [gap(), CALL],
    end: [usually(gap(), close("tools"))],
  },
};
