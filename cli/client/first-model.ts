// Finds the model to ask when the user names none.

import { SetupError } from "../../common/setup-error.ts";
import { advice, describeFailure, type Endpoint, send } from "./endpoint.ts";
import { at, parsed, textOf } from "./json.ts";
import { printable } from "./printable.ts";

/** `ifAbsent` is the advice for a server that does not answer. */
export async function firstModel(endpoint: Endpoint, ifAbsent = "Check the URL."): Promise<string> {
  const received = await send(endpoint, "/models");
  if (typeof received === "string") {
    throw new SetupError(printable(`No answer from ${endpoint.base}: ${received}. ${ifAbsent}`));
  }
  const model = textOf(at(parsed(received.text), "data", 0, "id"));
  if (model !== "") return model;
  const next = advice(received.status, "Check the URL, or name a model with --model.");
  throw new SetupError(printable(`${endpoint.base}/models lists no model (${describeFailure(received)}). ${next}`));
}
