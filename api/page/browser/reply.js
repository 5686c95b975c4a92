// Reads a chat stream into the transcript.

import { eventsOf, ServerGone } from "./client.js";
import { make } from "./dom.js";

/**
 * @import { Delta, Reply } from "./transcript.js"
 * @typedef {object} Chunk
 * @property {{ delta: Delta, finish_reason: string | null }[]} [choices]
 * @property {{ prompt_tokens: number, completion_tokens: number } | null} [usage]
 * @property {{ message: string }} [error]
 */

/**
 * Reads a stream into `reply`, and gives its finish reason. Throws if the stream fails or breaks off.
 * @param {Response} response
 * @param {Reply} reply
 * @param {HTMLElement} rawEvents Gets each event as it came.
 * @param {number} sentAt
 * @returns {Promise<string>}
 */
export async function readReply(response, reply, rawEvents, sentAt) {
  let [finish, counts] = ["", ""];
  for await (const event of eventsOf(response)) {
    // A block each, so that a long stream is not laid out again for every event.
    rawEvents.append(make("div", {}, `${event}\n\n`));
    if (event === "data: [DONE]") {
      reply.end(`${finish} · ${counts} · ${((performance.now() - sentAt) / 1000).toFixed(1)} s`);
      return finish;
    }
    /** @type {Chunk} */
    const { choices = [], usage, error } = JSON.parse(event.slice("data: ".length));
    if (error) throw new Error(error.message);
    if (usage) counts = `${usage.prompt_tokens} tokens in, ${usage.completion_tokens} out`;
    for (const choice of choices) {
      reply.add(choice.delta);
      finish = choice.finish_reason ?? finish;
    }
  }
  throw new ServerGone();
}
