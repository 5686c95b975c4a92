// Structured output from the real SmolLM2, judged by an independent validator.

import assert from "node:assert/strict";
import { describe, it } from "node:test";
import { z } from "zod";
import { validatorOf } from "../engine/grammar/support.ts";
import { startServer, suiteServer } from "../support/server.ts";
import { needsSmolLM, SMOLLM } from "../support/smollm.ts";

/** Set PLUMBLINE_REQUESTS=200 for the full run. */
const REQUESTS = Number(process.env.PLUMBLINE_REQUESTS ?? 8);
const AT_ONCE = 4;

const short = z.string().max(24);
const part = z.object({
  name: short,
  get parts() {
    return z.array(part).max(1);
  },
});

const TASKS = Object.entries({
  person: z.object({ name: z.string(), age: z.int().min(0).max(120), email: z.email().max(40) }),
  event: z.object({ title: short, day: z.iso.date(), starts: z.iso.datetime().max(24), online: z.boolean() }),
  review: z.object({ mood: z.enum(["good", "bad", 'so "so"']), stars: z.number().min(1).max(5).multipleOf(0.5) }),
  order: z.object({
    id: z.uuid(),
    lines: z
      .array(z.object({ sku: z.string().regex(/^[A-Z]{3}-\d{4}$/), count: z.int().positive() }))
      .min(1)
      .max(2),
  }),
  shape: z.object({
    shape: z.discriminatedUnion("kind", [
      z.object({ kind: z.literal("circle"), radius: z.number() }),
      z.object({ kind: z.literal("box"), sides: z.tuple([z.int(), z.int()]) }),
    ]),
  }),
  machine: part,
  host: z.object({ address: z.ipv4(), port: z.int().min(1024).max(65535).nullable(), note: short.optional() }),
  scores: z.object({ scores: z.record(z.enum(["math", "art"]), z.number().gt(0).lt(1)) }),
  search: z.object({ query: z.string().min(3), filters: z.array(z.union([short, z.int()])).max(3) }),
}).map(([name, type]) => ({ name, schema: z.toJSONSchema(type) }));

/** Requests take turns: a strict format, a named tool, a loose format, and any one of all the tools. */
function bodyFor(index) {
  const { name, schema } = TASKS[index % TASKS.length];
  const tool = (task) => ({ type: "function", function: { name: task.name, parameters: task.schema, strict: true } });
  const format = (strict) => ({ response_format: { type: "json_schema", json_schema: { name, schema, strict } } });
  const others = [1, 2].map((step) => TASKS[(index + step) % TASKS.length]);
  const constraint = [
    format(true),
    { tools: [tool({ name, schema })], tool_choice: { type: "function", function: { name } } },
    format(false),
    { tools: [{ name, schema }, ...others].map(tool), tool_choice: "required", parallel_tool_calls: false },
  ][index % 4];
  const messages = [{ role: "user", content: `Make up one ${name}, as JSON.` }];
  return { model: "test", messages, temperature: 1, seed: index, max_tokens: 250, ...constraint };
}

describe("a real model at temperature 1", { skip: await needsSmolLM() }, () => {
  const server = suiteServer(() => startServer(SMOLLM, ["--max-model-len", "4096"]));

  it("writes what an independent validator accepts, whenever it finishes", { timeout: 60_000 * REQUESTS }, async () => {
    const pending = Array.from({ length: REQUESTS }, (_, index) => index).values();
    let finished = 0;
    async function client() {
      for (const index of pending) {
        const body = bodyFor(index);
        const init = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
        const response = await server.fetch("/v1/chat/completions", init);
        const reply = await response.json();
        assert.equal(response.status, 200, JSON.stringify(reply));
        const [{ message, finish_reason }] = reply.choices;
        if (finish_reason === "length") continue;
        finished++;
        assert.equal(finish_reason, body.tools ? "tool_calls" : "stop");
        const { name, arguments: text } = message.tool_calls?.[0].function ?? {
          name: body.response_format.json_schema.name,
          arguments: message.content,
        };
        assert.ok(validatorOf(TASKS.find((task) => task.name === name).schema)(JSON.parse(text)), `${name}: ${text}`);
      }
    }
    await Promise.all(Array.from({ length: AT_ONCE }, client));
    console.log(`${finished} of ${REQUESTS} replies finished, and all of those are valid`);
    assert.ok(finished >= REQUESTS / 2);
  });
});
