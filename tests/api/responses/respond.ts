// Sends Responses requests, and folds their streams.

import assert from "node:assert/strict";
import { plainData, postJson, postStream, withoutIds } from "../../support/wire.ts";

export const PATH = "/v1/responses";

/** Builds the output from the added events and the deltas alone. */
function foldOutput(events) {
  const output = [];
  for (const { type, output_index, item, part, delta, logprobs } of events) {
    const open = output[output_index];
    if (type === "response.output_item.added") output.push(item);
    if (type === "response.content_part.added") open.content.push(part);
    if (type.endsWith("_text.delta")) open.content[0].text += delta;
    if (type === "response.output_text.delta") open.content[0].logprobs.push(...logprobs);
    if (type === "response.function_call_arguments.delta") open.arguments += delta;
    if (type === "response.custom_tool_call_input.delta") open.input += delta;
    if (type === "response.output_item.done") {
      const { status, encrypted_content } = item;
      // A search's arguments have no deltas.
      if (item.type === "tool_search_call") open.arguments = item.arguments;
      assert.deepEqual(plainData(Object.assign(open, { status, encrypted_content })), item);
    }
  }
  return plainData(output);
}

/** Sends a request both ways, asserts that they agree, and gives the body with the stream's events. */
export async function respond(server, request) {
  const body = await postJson(server, PATH, request);
  const events = await postStream(server, PATH, request);
  assert.deepEqual(
    events.map((event) => event.sequence_number),
    [...events.keys()],
  );
  const { type, response } = events.at(-1);
  assert.equal(type, `response.${body.status}`);
  assert.deepEqual(foldOutput(events), response.output);
  assert.deepEqual(withoutIds(response), withoutIds(body));
  return { ...body, events };
}
