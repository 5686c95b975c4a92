// Joins a Responses request with the stored items that it refers to, into a ChatRequest.

import type { ChatRequest } from "../../engine/chat/request.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import type { Refusal } from "../../engine/refusal.ts";
import { processorArgumentsOf } from "../common/image-fields.ts";
import { mergeAssistantRuns } from "../common/turns.ts";
import { invalid, type Path, quoted } from "../http/api-error.ts";
import { spellField } from "../openai/generation-fields.ts";
import { truncationOf } from "../openai/truncation.ts";
import { type InputItem, messageOf } from "./input.ts";
import { constraintIn, type ResponsesBody } from "./request.ts";
import { type ResponseStore, stored } from "./store.ts";
import { imagesIn } from "./stored-images.ts";
import { Toolbox, type ToolSource } from "./toolbox.ts";

export interface Conversation {
  /** Those of the responses that the request continues, and then its own. */
  readonly items: readonly InputItem[];
  /** The size of the images in the responses that it continues, which its body does not have. */
  readonly storedBytes: number;
  readonly toolbox: Toolbox;
  readonly request: ChatRequest;
  /** Names the field of a Refusal as the request has it. */
  spell(field: Refusal["field"]): Path;
}

function earlierItems({ previous_response_id: id }: ResponsesBody, store: ResponseStore): InputItem[] {
  if (id === undefined) return [];
  const { input, response } = stored(store, id, "previous_response_id");
  return [...input, ...response.output];
}

function ownItems({ input }: ResponsesBody, store: ResponseStore): InputItem[] {
  if (typeof input === "string") return [{ role: "user", content: input }];
  return (input ?? []).map((item, index) => {
    const found = item.type === "item_reference" ? store.item(item.id) : item;
    if (found) return found;
    throw invalid(["input", index, "id"], `No stored item has the id ${quoted(item.id)}. Send the item itself.`);
  });
}

function sourcesOf(item: InputItem, path: Path): ToolSource[] {
  if (item.type !== "additional_tools" && item.type !== "tool_search_output") return [];
  return [{ entries: item.tools ?? [], path: [...path, "tools"], found: item.type === "tool_search_output" }];
}

export function conversationOf(body: ResponsesBody, store: ResponseStore, model: ServedModel): Conversation {
  const earlier = earlierItems(body, store);
  const items = [...earlier, ...ownItems(body, store)];
  const pathOf = (index: number): Path =>
    index < earlier.length ? ["previous_response_id"] : ["input", index - earlier.length];
  const toolbox = new Toolbox(
    [{ entries: body.tools ?? [], path: ["tools"] }, ...items.flatMap((item, index) => sourcesOf(item, pathOf(index)))],
    body.tool_choice ?? "auto",
    body.parallel_tool_calls ?? true,
  );
  const history = mergeAssistantRuns(
    items.flatMap((item, index) => messageOf(item, pathOf(index), toolbox, model) ?? []),
  );
  if (history.length === 0) throw invalid(["input"], "This field is required. Send a string, or items with a message.");

  const constraint = constraintIn(body);
  const request: ChatRequest = {
    messages: body.instructions === undefined ? history : [{ role: "system", text: body.instructions }, ...history],
    ...processorArgumentsOf(body, history),
    tools: toolbox.tools,
    toolChoice: toolbox.choice,
    format: constraint?.format,
    truncation: truncationOf(body, model.contextLength),
    templateArguments: body.chat_template_kwargs ?? {},
    reasoningEffort: body.reasoning?.effort,
    thinkingBudget: body.thinking_token_budget,
    ending: "open",
  };
  const storedBytes = earlier.flatMap(imagesIn).reduce((sum, image) => sum + image.image_url.length, 0);
  return { items, storedBytes, toolbox, request, spell: (field) => spell(field, toolbox, constraint?.path) };
}

function spell(field: Refusal["field"], toolbox: Toolbox, format: Path | undefined): Path {
  const [head, index, ...rest] = field;
  if (head === "tools" && typeof index === "number") return [...toolbox.pathOf(index), ...rest];
  if (head === "messages") return ["input"];
  if (head === "previous_response_id") return [head];
  return head === "reasoningEffort" ? ["reasoning", "effort"] : spellField(field, format);
}
