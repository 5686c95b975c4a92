// The guard on fetching, with a stub resolver. Every address and port here is of a server that this file starts.

import assert from "node:assert/strict";
import { execFile, execFileSync, spawnSync } from "node:child_process";
import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { createServer as createTlsServer } from "node:https";
import { after, before, beforeEach, describe, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { systemNetwork } from "../../../../engine/inputs/media/network.ts";
import { createImageReader } from "../../../../engine/inputs/media/read-images.ts";
import { DEFAULT_RULES } from "../../../../engine/inputs/media/rules.ts";
import { skipUnless } from "../../../support/needs.ts";
import { scratchFiles } from "../../../support/scratch.ts";
import { SLOW } from "../../../support/server.ts";
import { callerFor, load } from "./loading.ts";

/** The first stands for a public host. */
const [OUTER, INNER] = ["127.0.0.2", "127.0.0.1"];

const ROUTES = {
  image: (response) => response.end("picture"),
  go: (response, query) => response.writeHead(302, { location: query.get("to"), "set-cookie": "a=b" }).end(),
  loop: (response) => response.writeHead(307, { location: "loop" }).end(),
  raw: (response) => response.socket.end("HTTP/1.1 301 Moved\r\nLocation: image?café\r\n\r\n"),
  missing: (response) => response.writeHead(404).end("secret words"),
  zipped: (response) => response.writeHead(200, { "content-encoding": "gzip" }).end("x"),
  claims: (response) => response.writeHead(200, { "content-length": 2 ** 30 }).write("x"),
  cut: (response) =>
    response.writeHead(200, { "content-length": 100 }).write("x", () => setTimeout(() => response.destroy(), 20)),
  silent() {},
  drip(response) {
    const timer = setInterval(() => response.write("x"), 10);
    response.on("close", () => clearInterval(timer));
  },
  endless(response) {
    const more = () => response.write(Buffer.alloc(2 ** 20));
    response.on("drain", more);
    more();
  },
};

async function start(host, port = 0, create = createServer) {
  const seen = { connections: 0, requests: [], open: new Set() };
  const server = create((request, response) => {
    seen.requests.push({ url: request.url, headers: { ...request.headers } });
    const { pathname, searchParams } = new URL(request.url, "http://host");
    ROUTES[pathname.slice(1)](response, searchParams);
  });
  server.on("connection", (socket) => {
    seen.connections++;
    seen.open.add(socket.on("close", () => seen.open.delete(socket)));
  });
  await once(server.listen(port, host), "listening");
  const stop = () => {
    for (const socket of seen.open) socket.destroy();
    server.close();
  };
  return Object.assign(seen, { port: server.address().port, stop });
}

async function until(condition) {
  while (!condition()) await sleep(5);
}

describe("fetching an image", () => {
  const file = scratchFiles();
  let [outer, inner, lookups] = [null, null, []];
  before(async () => {
    inner = await start(INNER);
    outer = await start(OUTER, inner.port);
  });
  after(() => [outer, inner].map((server) => server.stop()));
  beforeEach(() => {
    lookups = [];
    for (const server of [outer, inner]) Object.assign(server, { connections: 0, requests: [] });
  });

  const NAMES = { "open.test": [OUTER], "inner.test": [INNER], "both.test": [OUTER, INNER] };
  const network = {
    async resolve(name) {
      lookups.push(name);
      if (name === "rebinds.test") return lookups.length === 1 ? [OUTER] : [INNER];
      if (name === "hangs.test") await new Promise(() => {});
      return NAMES[name.replace(/\.$/, "")] ?? Promise.reject(new Error("ENOTFOUND"));
    },
    isPublic: (address) => address === OUTER || systemNetwork.isPublic(address),
  };
  const at = (host, path = "image") => `http://${host}:${outer.port}/${path}`;
  const via = (url) => at("open.test", `go?to=${encodeURIComponent(url)}`);
  const get = (url, rules) => load(url, { network, ...rules }).then(String, (error) => error.message);

  test("a public host gets one plain request for its own name, after one lookup", async () => {
    const caller = callerFor();
    assert.equal(await get(` ${at("Rebinds.TEST", "image?a=%20b#part")}\n`, { caller }), "picture");
    const [{ url, headers }] = outer.requests;
    assert.deepEqual([url, headers.host], ["/image?a=%20b", `rebinds.test:${outer.port}`]);
    assert.deepEqual(Object.keys(headers).sort(), ["accept", "accept-encoding", "connection", "host", "user-agent"]);
    assert.deepEqual([lookups, inner.connections, caller.held, caller.isPrepared], [["rebinds.test"], 0, 7, true]);
  });

  test("no spelling, name or redirect reaches a private address", async () => {
    const spellings = [
      "127.0.0.1",
      "127.1",
      "2130706433",
      "0x7f.1",
      "0177.0.0.1",
      "127.0.0.1.",
      "①②⑦.0.0.1",
      "%31%32%37.0.0.1",
    ];
    for (const host of [
      ...spellings,
      "[::ffff:127.0.0.1]",
      "[::ffff:7f00:1]",
      "inner.test",
      "INNER.test.",
      "both.test",
    ]) {
      assert.match(await get(at(host)), /has no public address/, host);
      assert.match(
        await get(via(at(host).replace("①②⑦", "127"))),
        /fetched: the host that it redirects to has no public/,
        host,
      );
    }
    lookups = [];
    assert.match(await get(at("rebinds.test", "go?to=image")), /has no public address/);
    assert.equal(inner.connections, 0);
  });

  test("a private name and one that does not exist get the same words", async () => {
    assert.equal((await get(at("inner.test"))).replace("inner", "absent"), await get(at("absent.test")));
  });

  test("a list opens its hosts at any address, and closes all others, at each redirect too", async () => {
    for (const domain of ["inner.test", `inner.test:${inner.port}`]) {
      assert.equal(await get(at("INNER.test."), { domains: [domain] }), "picture");
    }
    assert.equal(await get(at("127.1"), { domains: [INNER] }), "picture");
    const domains = ["inner.test", "both.test:1", "absent.test"];
    const away = at("inner.test", `go?to=${at("open.test")}`);
    for (const url of [
      at("open.test"),
      at(INNER),
      at("sub.inner.test"),
      at("inner.test.open.test"),
      at("both.test"),
      away,
    ]) {
      assert.match(await get(url, { domains }), /is not among the server's --allowed-media-domains/, url);
    }
    assert.match(await get(at("absent.test"), { domains }), /"absent.test:\d+" was not found/);
    assert.deepEqual([outer.connections, inner.connections], [0, 4]);
  });

  test("redirects are followed with no cookie, a few times, and only to the web", async () => {
    assert.equal(await get(via(via("/image"))), "picture");
    assert.ok(outer.requests.every(({ headers }) => !headers.cookie && !headers.referer));
    assert.match(await get(at("open.test", "loop")), /redirects more than 5 times/);
    assert.equal(outer.connections, 3 + 6);
    assert.equal(await get(at("open.test", "raw")), "picture");
    assert.equal(outer.requests.at(-1).url, "/image?caf%C3%A9");
    const folder = file("");
    for (const to of [`file://${file("a.png", "secret")}`, "data:,x", "http://["]) {
      assert.match(await get(via(to), { folder }), /redirects to what is not an http or https URL/);
    }
    assert.match(await get(via("/image"), { followsRedirects: false }), /VLLM_MEDIA_URL_ALLOW_REDIRECTS is 0/);
  });

  test("a name and password are never sent or repeated", async () => {
    for (const url of [at("me:hunter2@open.test"), via(at("me:hunter2@open.test"))]) {
      assert.match(await get(url), /^(?!.*hunter2).*may not hold a name or password/);
    }
    assert.equal(outer.connections, 1);
  });

  test("a host's next address is tried when the first fails", async () => {
    const rude = await start("127.0.0.3", outer.port, () => createServer((request) => request.socket.destroy()));
    const domains = ["two.test"];
    const resolving = (...addresses) => ({ domains, network: { ...network, resolve: async () => addresses } });
    try {
      assert.equal(await get(at("two.test"), resolving("127.0.0.3", OUTER)), "picture");
      assert.match(
        await get(at("two.test"), resolving("127.0.0.3")),
        /connection to "two.test:\d+" failed \(ECONNRESET\)/,
      );
    } finally {
      rude.stop();
    }
  });

  test("a bad answer says why, and leaves no connection or memory behind", SLOW, async () => {
    for (const [path, message, timeoutMs = 60_000] of [
      ["missing", /answered with status 404\.$/],
      ["zipped", /sent it compressed/],
      ["claims", /over 32 MiB/],
      ["endless", /over 32 MiB/],
      ["cut", /broke off/],
      ["silent", /The image did not arrive in 0.1 s/, 100],
      ["drip", /The image did not arrive in 0.1 s/, 100],
    ]) {
      const caller = callerFor();
      assert.match(await get(at("open.test", path), { caller, timeoutMs }), message, path);
      assert.equal(caller.held, 0);
      await until(() => outer.open.size === 0);
    }
    assert.match(await get(at("hangs.test"), { timeoutMs: 20 }), /did not arrive/);
  });

  const read = (role, urls, caller, timeoutMs = 60_000) => {
    const parts = urls.map((source, place) => ({ source, path: [place] }));
    return createImageReader({ ...DEFAULT_RULES, timeoutMs }, network)(
      { messages: [{ role, text: "", parts }] },
      caller,
    );
  };
  const many = (count, path) => Array.from({ length: count }, (_, place) => at("open.test", `${path}?${place}`));

  test("one client's fetches leave room for another's, and end with its request", SLOW, async () => {
    const stop = new AbortController();
    const hog = read("tool", many(40, "silent"), callerFor(stop.signal, "hog"));
    await until(() => outer.requests.length === 16);
    const { messages } = await read("user", [at("open.test"), at("open.test")], callerFor());
    assert.deepEqual(
      messages[0].parts.map(({ source }) => source.length),
      [7, 7],
    );
    stop.abort(new Error("Gone"));
    await assert.rejects(hog, /Gone/);
    await until(() => outer.open.size === 0);
    assert.equal(outer.requests.length, 17);
  });

  test("a user's first failure ends the other fetches", SLOW, async () => {
    await assert.rejects(read("user", [...many(3, "drip"), at("open.test", "missing")], callerFor()), { field: [3] });
    await until(() => outer.open.size === 0);
  });

  test("many slow images share one deadline", SLOW, async () => {
    const { messages } = await read("tool", many(400, "silent"), callerFor(), 50);
    assert.equal(messages[0].text.split("\n").length, 400);
    assert.match(messages[0].text, /The request's images did not arrive in 0.3 s.*\]$/);
    assert.ok(outer.connections <= 7 * 16);
  });

  test("a request's time does not run while it waits behind others", SLOW, async () => {
    const stop = new AbortController();
    const ahead = read("tool", many(16, "silent"), callerFor(stop.signal));
    const behind = read("user", [at("open.test", "silent")], callerFor(), 10);
    await sleep(100);
    stop.abort(new Error("Gone"));
    await Promise.all([assert.rejects(ahead, /Gone/), assert.rejects(behind, /The image did not arrive in 0.01 s/)]);
  });

  const skip = skipUnless(!spawnSync("openssl", ["version"]).error, "the program openssl");
  test("a certificate is checked against the name, and no proxy is used", { ...SLOW, skip }, async () => {
    const certify = (name, more) => {
      const words = `req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=${name} ${more}`;
      execFileSync("openssl", `${words} -keyout ${name}.key -out ${name}.pem`.split(/ +/), {
        cwd: file(""),
        stdio: "ignore",
      });
      return { key: readFileSync(file(`${name}.key`)), cert: readFileSync(file(`${name}.pem`)) };
    };
    const leaf = "-addext subjectAltName=DNS:open.test -addext basicConstraints=CA:FALSE";
    certify("authority", "");
    const pairs = [certify("signed", `${leaf} -CA authority.pem -CAkey authority.key`), certify("unsigned", leaf)];
    const servers = await Promise.all(pairs.map((pair) => start(INNER, 0, (answer) => createTlsServer(pair, answer))));
    const [signed, unsigned] = servers.map(
      ({ port }) =>
        (host) =>
          `https://${host}:${port}/image`,
    );
    const idle = await start(INNER);
    const proxy = `http://${INNER}:${idle.port}`;
    const env = {
      ...{ HTTP_PROXY: proxy, HTTPS_PROXY: proxy, http_proxy: proxy, https_proxy: proxy, NODE_USE_ENV_PROXY: "1" },
      ...{ NODE_EXTRA_CA_CERTS: file("authority.pem"), DENO_NO_UPDATE_CHECK: "1", DO_NOT_TRACK: "1", HOME: file("") },
    };
    const script = [
      ...(process.versions.deno ? ["run", "--allow-all"] : []),
      fileURLToPath(new URL("fetch-in-process.ts", import.meta.url)),
    ];
    const urls = [at("open.test"), signed("open.test"), signed("other.test"), signed(INNER), unsigned("open.test")];
    try {
      const lines = (await promisify(execFile)(process.execPath, [...script, ...urls], { env })).stdout.split("\n");
      assert.deepEqual(lines.slice(0, 2), ["picture", "picture"]);
      for (const line of lines.slice(2, 4)) assert.match(line, /^(?!.*open.test).*ERR_TLS_CERT_ALTNAME_INVALID/);
      assert.match(lines[4], /connection to "open.test:\d+" failed/);
      assert.deepEqual([idle.connections, ...servers.map(({ requests }) => requests.length)], [0, 1, 0]);
    } finally {
      for (const server of [idle, ...servers]) server.stop();
    }
  });
});
