// Fills the caches as 0.1.0 left them once a model's safetensors had been removed, and serves from them.

import { createHash } from "node:crypto";
import { mkdirSync, readFileSync, symlinkSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { filesIn } from "../support/mock-hub.ts";
import { startServer } from "../support/server.ts";
import { CHAT, postJson, user } from "../support/wire.ts";

export function place(path, make) {
  mkdirSync(dirname(path), { recursive: true });
  return make(path);
}

/** Publishes the checkpoint in `source` as `name`, caches the files in `fetched`, and gives the commit. */
export function restoreSnapshot({ root, hub, hubCache }, name, source, fetched) {
  // The commit depends on the files' order, and a folder's listing has none.
  const files = Object.entries(filesIn(source)).sort(([a], [b]) => (a < b ? -1 : 1));
  const commit = hub.publish(name, Object.fromEntries(files));
  const folder = `models--${name.replace("/", "--")}`;
  const repository = join(hubCache, folder);
  place(join(repository, "refs/main"), (path) => writeFileSync(path, commit));
  for (const file of fetched) {
    const bytes = readFileSync(join(source, file));
    const blob = createHash("sha1").update(`blob ${bytes.length}\0`).update(bytes).digest("hex");
    place(join(repository, "blobs", blob), (path) => writeFileSync(path, bytes));
    place(join(repository, "snapshots", commit, file), (path) => symlinkSync(`../../blobs/${blob}`, path));
    place(join(root, "cache/downloads", folder, blob), (path) => writeFileSync(path, hubCache));
  }
  return commit;
}

/** Gives the server, stopped, for its log. */
export async function chatOnce(model) {
  const server = await startServer(model);
  await postJson(server, CHAT, { messages: [user("Hello")], max_tokens: 2 }).finally(() => server.stop());
  return server;
}
