// The routes that list a response's input items and count a request's tokens.

import assert from "node:assert/strict";
import { test } from "node:test";
import fc from "fast-check";
import { fakeServer } from "../../support/fake-server.ts";
import { postJson, user, withoutIds } from "../../support/wire.ts";
import { EVERY_ITEM } from "./every-item.ts";
import { PATH } from "./respond.ts";

const server = fakeServer("Yes.");

async function list(id, query = "", status = 200) {
  const response = await server.fetch(`${PATH}/${id}/input_items?${query}`);
  assert.equal(response.status, status);
  return response.json();
}

test("the list has the newest item first, and includes the turns that the response continued", async () => {
  const first = await postJson(server, PATH, { input: "One", instructions: "Be brief." });
  const second = await postJson(server, PATH, { input: "Two", previous_response_id: first.id });
  const page = await list(second.id);
  const said = (text) => ({
    type: "message",
    status: "completed",
    role: "user",
    content: [{ type: "input_text", text }],
  });
  assert.deepEqual(withoutIds(page.data), [said("Two"), withoutIds(first.output[0]), said("One")]);
  assert.deepEqual(
    page.data.slice(1).map(({ id }) => id),
    [first.output[0].id, (await list(first.id)).first_id],
  );
  assert.deepEqual([page.first_id, page.last_id, page.has_more], [page.data[0].id, page.data[2].id, false]);
});

test("listed items of every type, sent back, give the same prompt", async () => {
  const { id } = await postJson(server, PATH, { input: EVERY_ITEM });
  const prompt = server.lastPrompt();
  const { data } = await list(id, "order=asc");
  assert.equal(data.length, EVERY_ITEM.length);
  await postJson(server, PATH, { input: data });
  assert.equal(server.lastPrompt(), prompt);
});

test("pages give every item once, in order, whatever ids the client sent", async () => {
  const ids = fc.array(fc.constantFrom(undefined, null, "", 7, "a", "b"), { minLength: 1, maxLength: 12 });
  const limits = fc.integer({ min: 1, max: 5 });
  const property = fc.asyncProperty(ids, limits, fc.constantFrom("asc", "desc"), async (ids, limit, order) => {
    const input = ids.map((id, index) => ({ id, ...user(`${index}`) }));
    const { id } = await postJson(server, PATH, { input });
    const pages = [];
    do pages.push(await list(id, `limit=${limit}&order=${order}&after=${pages.at(-1)?.last_id ?? ""}`));
    while (pages.at(-1).has_more);
    assert.equal(pages.length, Math.ceil(ids.length / limit));
    assert.deepEqual(
      pages.flatMap((page) => page.data.map((item) => item.content[0].text)),
      (order === "asc" ? input : input.toReversed()).map((item) => item.content),
    );
  });
  await fc.assert(property, { seed: 2, numRuns: 50 });
});

test("a bad query names its field, and a response that was not stored has no list", async () => {
  const { id } = await postJson(server, PATH, { input: "Hi" });
  for (const query of ["limit=0", "limit=101", "limit=few", "order=up", "after=absent"])
    assert.equal((await list(id, query, 400)).error.param, query.split("=")[0]);
  const unstored = await postJson(server, PATH, { input: "Hi", store: false });
  assert.match((await list(unstored.id, "", 404)).error.message, new RegExp(`the id "${unstored.id}"`));
});

test("input_tokens gives the count that the request would use, even past the context", async () => {
  const previous = await postJson(server, PATH, { input: "One" });
  const request = { input: EVERY_ITEM, instructions: "Be brief.", previous_response_id: previous.id };
  const { input_tokens } = (await postJson(server, PATH, request)).usage;
  const count = (body) => postJson(server, `${PATH}/input_tokens`, body);
  assert.deepEqual(await count(request), { object: "response.input_tokens", input_tokens });
  assert.equal((await count({ input: "x".repeat(5000) })).input_tokens, 5019);
});

test("OpenAI's other routes under /v1/responses are not taken for an id", async () => {
  for (const path of ["compact", "resp_1/cancel"])
    assert.match((await postJson(server, `${PATH}/${path}`, {}, 404)).error.message, /^There is no route/);
});
