// Builds each output item, and its stream events, as the reply arrives.

import type { Block, Delta } from "../../engine/outputs/event.ts";
import { parsedArguments } from "../common/parsed-arguments.ts";
import { sealThought } from "../common/sealed-thought.ts";
import { randomId } from "../http/stamps.ts";
import { chatLogprob, type LogprobStyle } from "../openai/logprobs.ts";
import { CustomInput } from "./custom-input.ts";
import type { OutputItem, UnnumberedEvent } from "./shapes.ts";
import type { Toolbox } from "./toolbox.ts";

/** An output item that is being written. `item` grows in place, and each method gives the events inside the item. */
export interface OpenItem {
  readonly item: OutputItem;
  begin(): UnnumberedEvent[];
  append(delta: Delta): UnnumberedEvent[];
  end(): UnnumberedEvent[];
}

export interface ItemStyle extends LogprobStyle {
  readonly toolbox: Toolbox;
  readonly sealsThoughts: boolean;
  readonly omitsThoughts: boolean;
}

type ItemOf<Type> = Extract<OutputItem, { type: Type }>;
const status = "in_progress";

function message(output_index: number, style: LogprobStyle): OpenItem {
  const item: ItemOf<"message"> = { type: "message", id: randomId("msg_"), status, role: "assistant", content: [] };
  const part: (typeof item.content)[number] = { type: "output_text", text: "", annotations: [], logprobs: [] };
  const at = { item_id: item.id, output_index, content_index: 0 };
  return {
    item,
    begin() {
      item.content.push(part);
      return [{ type: "response.content_part.added", ...at, part: structuredClone(part) }];
    },
    append({ text, tokens = [] }) {
      const logprobs = tokens.map((token) => chatLogprob(token, style));
      part.text += text;
      part.logprobs.push(...logprobs);
      return [{ type: "response.output_text.delta", ...at, delta: text, logprobs }];
    },
    end: () => [
      { type: "response.output_text.done", ...at, text: part.text, logprobs: part.logprobs },
      { type: "response.content_part.done", ...at, part },
    ],
  };
}

function reasoning(output_index: number, { sealsThoughts }: ItemStyle): OpenItem {
  const item: ItemOf<"reasoning"> = { type: "reasoning", id: randomId("rs_"), status, summary: [], content: [] };
  const part: (typeof item.content)[number] = { type: "reasoning_text", text: "" };
  const at = { item_id: item.id, output_index, content_index: 0 };
  return {
    item,
    begin() {
      item.content.push(part);
      return [{ type: "response.content_part.added", ...at, part: { ...part } }];
    },
    append({ text }) {
      part.text += text;
      return [{ type: "response.reasoning_text.delta", ...at, delta: text }];
    },
    end() {
      if (sealsThoughts) item.encrypted_content = sealThought(part.text);
      return [
        { type: "response.reasoning_text.done", ...at, text: part.text },
        { type: "response.content_part.done", ...at, part },
      ];
    },
  };
}

type CallFields = Pick<ItemOf<"function_call">, "call_id" | "name" | "namespace">;

function functionCall(output_index: number, call: CallFields): OpenItem {
  const item: ItemOf<"function_call"> = { type: "function_call", id: randomId("fc_"), status, ...call, arguments: "" };
  const at = { item_id: item.id, output_index };
  return {
    item,
    begin: () => [],
    append({ text }) {
      item.arguments += text;
      return [{ type: "response.function_call_arguments.delta", ...at, delta: text }];
    },
    end: () => [{ type: "response.function_call_arguments.done", ...at, name: item.name, arguments: item.arguments }],
  };
}

function customCall(output_index: number, call: CallFields): OpenItem {
  const item: ItemOf<"custom_tool_call"> = {
    type: "custom_tool_call",
    id: randomId("ctc_"),
    status,
    ...call,
    input: "",
  };
  const at = { item_id: item.id, output_index };
  const input = new CustomInput();
  return {
    item,
    begin: () => [],
    append({ text }) {
      const delta = input.push(text);
      item.input += delta;
      return delta === "" ? [] : [{ type: "response.custom_tool_call_input.delta", ...at, delta }];
    },
    end: () => [{ type: "response.custom_tool_call_input.done", ...at, input: item.input }],
  };
}

/** Its arguments are an object, which no event can send in pieces. They come with the finished item. */
function searchCall(call_id: string): OpenItem {
  const item: ItemOf<"tool_search_call"> = {
    type: "tool_search_call",
    id: randomId("tsc_"),
    status,
    call_id,
    execution: "client",
    arguments: {},
  };
  let written = "";
  return {
    item,
    begin: () => [],
    append({ text }) {
      written += text;
      return [];
    },
    end() {
      item.arguments = parsedArguments(written);
      return [];
    },
  };
}

export function openItem(block: Block, index: number, style: ItemStyle): OpenItem {
  if (block.kind !== "call") return block.kind === "text" ? message(index, style) : reasoning(index, style);
  const { name, namespace, type } = style.toolbox.identify(block.name);
  const call_id = randomId("call_");
  if (type === "tool_search") return searchCall(call_id);
  return (type === "custom" ? customCall : functionCall)(index, { call_id, name, namespace });
}
