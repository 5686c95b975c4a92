// Servers, requests and comparisons for the tests of embedders and rerankers.

import assert from "node:assert/strict";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { startServer } from "./server.ts";

export const scratchFolder = () => mkdtempSync(join(tmpdir(), "plumbline-pooling-"));

/** Serves what `write` puts in a folder, which lasts as long as the server. `write` may return another path. */
export async function serveWritten(write, flags = []) {
  const root = scratchFolder();
  const remove = () => rmSync(root, { recursive: true, force: true });
  try {
    const written = await write(join(root, "model"));
    const path = typeof written === "string" ? written : join(root, "model");
    const server = await startServer(path, flags, { PLUMBLINE_CACHE: join(root, "cache") });
    return { ...server, stop: () => server.stop().finally(remove) };
  } catch (error) {
    remove();
    throw error;
  }
}

export function send(server, path, body, signal) {
  const headers = { "content-type": "application/json" };
  return server.fetch(path, { method: "POST", headers, body: JSON.stringify(body), signal });
}

export async function post(server, path, body, status = 200) {
  const response = await send(server, path, body);
  const text = await response.text();
  assert.equal(response.status, status, text);
  return JSON.parse(text);
}

export const refusal = async (server, path, body) => (await post(server, path, body, 400)).error;

export const embed = async (server, input, more = {}) =>
  (await post(server, "/v1/embeddings", { input, ...more })).data.map(({ embedding }) => embedding);

export const scores = async (server, queries, documents, more = {}) =>
  (await post(server, "/score", { queries, documents, ...more })).data.map(({ score }) => score);

export const dot = (a, b) => a.reduce((sum, value, at) => sum + value * b[at], 0);
export const cosine = (a, b) => dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));

/** For numbers, or nested lists of them. The rounding in a pass depends on what else is in it. */
export function assertClose(actual, expected, limit = 0.003) {
  const [ours, theirs] = [actual, expected].map((values) => [values].flat(2));
  assert.equal(ours.length, theirs.length);
  const error = ours.reduce((worst, value, at) => Math.max(worst, Math.abs(value - theirs[at])), 0);
  assert.ok(error < limit, `off by ${error}`);
}
