// A stand-in for the Hugging Face hub. As there, large files redirect to a second origin.

import { createHash } from "node:crypto";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";

const PAGE_SIZE = 3;
const digest = (algorithm, ...parts) => createHash(algorithm).update(Buffer.concat(parts)).digest("hex");

export function filesIn(folder) {
  return Object.fromEntries(readdirSync(folder).map((name) => [name, readFileSync(join(folder, name))]));
}

function describeFile(path, content, claimedSize) {
  const bytes = Buffer.from(content);
  const oid = digest("sha1", Buffer.from(`blob ${bytes.length}\0`), bytes);
  const lfs = /\.(safetensors|gguf|bin)$/.test(path) ? { oid: digest("sha256", bytes), size: bytes.length } : undefined;
  return { bytes, blob: lfs?.oid ?? oid, listed: { type: "file", path, size: claimedSize ?? bytes.length, oid, lfs } };
}

async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { server, url: `http://127.0.0.1:${server.address().port}` };
}

/**
 * `hub.tamper = (request, response, bytes) => true` takes over the sending of a large file.
 * `hub.refusesListing = (revision) => true` answers a listing with a bare 404.
 */
export async function startMockHub() {
  const repositories = new Map();
  const blobs = new Map();
  const note = (request, origin) => {
    const { authorization, range } = request.headers;
    hub.requests.push({ origin, method: request.method, url: decodeURIComponent(request.url), authorization, range });
  };

  const storage = await listen(async (request, response) => {
    note(request, "storage");
    const bytes = blobs.get(request.url.split("/")[1]);
    if (await hub.tamper?.(request, response, bytes)) return;
    const [, first = 0, last] = /^bytes=(\d+)-(\d+)?/.exec(request.headers.range) ?? [];
    const [start, end] = [Number(first), Math.min(bytes.length, Number(last ?? bytes.length) + 1)];
    const isPart = start > 0 || last !== undefined;
    const range = { "content-range": `bytes ${start}-${end - 1}/${bytes.length}` };
    response.writeHead(isPart ? 206 : 200, { "content-length": end - start, ...(isPart && range) });
    response.end(bytes.subarray(start, end));
  });

  const front = await listen((request, response) => {
    note(request, "hub");
    const url = new URL(request.url, front.url);
    const route = /^(?:\/api\/models)?\/([^/]+\/[^/]+)\/(revision|tree|resolve)\/([^/]+)\/?(.*)$/.exec(url.pathname);
    const [, name, action, revision, path] = (route ?? []).map(decodeURIComponent);
    const refuse = (status, code) => response.writeHead(status, { "x-error-code": code }).end();
    const repository = repositories.get(name);
    if (!repository) return refuse(401, "RepoNotFound");
    const commit = repository.refs.get(revision) ?? revision;
    const files = repository.commits.get(commit);
    if (!files) return refuse(404, "RevisionNotFound");
    const mayRead = !repository.token || request.headers.authorization === `Bearer ${repository.token}`;
    if (action === "revision") return response.end(JSON.stringify({ id: name, sha: commit }));
    if (action === "tree") {
      if (hub.refusesListing?.(revision)) return response.writeHead(404).end();
      const next = Number(url.searchParams.get("cursor")) + PAGE_SIZE;
      if (next < files.size) response.setHeader("link", `<${front.url}${url.pathname}?cursor=${next}>; rel="next"`);
      const page = [...files.values()].slice(next - PAGE_SIZE, next).map(({ listed }) => listed);
      const hidden = (item) => (item.lfs ? { ...item, lfs: { ...item.lfs, oid: "*".repeat(64) } } : item);
      return response.end(JSON.stringify(mayRead ? page : page.map(hidden)));
    }
    if (!mayRead) return refuse(401, "GatedRepo");
    const file = files.get(path);
    if (!file) return refuse(404, "EntryNotFound");
    response.setHeader("x-repo-commit", commit);
    if (!file.listed.lfs) {
      return response.writeHead(200, { etag: `"${file.blob}"`, "content-length": file.bytes.length }).end(file.bytes);
    }
    const linked = { "x-linked-etag": `"${file.blob}"`, "x-linked-size": file.bytes.length };
    response.writeHead(302, { location: `${storage.url}/${file.blob}/${encodeURI(path)}`, ...linked }).end();
  });

  const hub = {
    url: front.url,
    requests: [],
    tamper: undefined,
    refusesListing: undefined,
    /** Commits `contents` as the whole repository, moves `ref` there, and returns the commit. */
    publish(name, contents, { ref = "main", token, sizes = {} } = {}) {
      const files = new Map(
        Object.entries(contents).map(([path, content]) => [path, describeFile(path, content, sizes[path])]),
      );
      for (const { blob, bytes } of files.values()) blobs.set(blob, bytes);
      const commit = digest("sha1", ...[...files.values()].map(({ blob }) => Buffer.from(blob)));
      if (!repositories.has(name)) repositories.set(name, { refs: new Map(), commits: new Map(), token });
      repositories.get(name).refs.set(ref, commit);
      repositories.get(name).commits.set(commit, files);
      return commit;
    },
    /** The large files that were asked for, in order. */
    fetched: () =>
      hub.requests.filter(({ origin }) => origin === "storage").map(({ url }) => url.split("/").slice(2).join("/")),
    async stop() {
      for (const { server } of [front, storage]) {
        const closed = new Promise((resolve) => server.close(resolve));
        server.closeAllConnections();
        await closed;
      }
    },
  };
  return hub;
}
