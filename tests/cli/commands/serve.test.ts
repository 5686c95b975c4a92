// `serve` as a process: signals, TLS, Unix sockets and systemd.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { existsSync, readFileSync } from "node:fs";
import { describe, test } from "node:test";
import { scrape } from "../../support/metrics.ts";
import { needsPython, python, skipUnless } from "../../support/needs.ts";
import { scratchFiles } from "../../support/scratch.ts";
import { ENDLESS, scriptedModel } from "../../support/scripted-model.ts";
import { SLOW, startPlumbline, startServer, suiteServer, whenServing } from "../../support/server.ts";
import { CHAT, foldChat, parseEvents, post, postJson, until, user } from "../../support/wire.ts";

const needsTool = (name) => skipUnless(!spawnSync(name, ["--version"]).error, `the program ${name}`);
const curl = (...words) => execFileSync("curl", ["-q", "--silent", "--noproxy", "*", ...words], { encoding: "utf8" });

describe("the server as a process", () => {
  const file = scratchFiles();
  const model = suiteServer(async () => {
    const made = await scriptedModel({ greet: "Hello.", endless: ENDLESS }, { contextLength: 32_768 });
    return { ...made, stop: made.remove };
  });
  const greeting = { messages: [user("Hi")] };
  const endless = (fields) => ({ messages: [user(model.cue.endless)], stream: true, ...fields });

  async function using(starting, work) {
    const server = await starting;
    try {
      await work(server);
    } finally {
      await server.stop();
    }
  }

  /** Sends SIGTERM while a request runs. Gives the request's response. */
  async function interrupt(server, request) {
    const response = await post(server, CHAT, request);
    process.kill(server.pid, "SIGTERM");
    await until(() => server.log().includes("Stopping"));
    return response;
  }

  test("SIGTERM lets a stream finish, and exits with 0", SLOW, () =>
    using(startServer(model.path), async (server) => {
      const response = await interrupt(server, endless({ max_tokens: 6000 }));
      assert.equal(foldChat(parseEvents(await response.text())).choices[0].message.content, "~".repeat(6000));
      assert.equal(await server.exited, 0);
    }),
  );

  test("while it drains it is unhealthy and refuses work, and at the deadline a stream hears why it ends", SLOW, () =>
    using(startServer(model.path, ["--shutdown-timeout", "2"]), async (server) => {
      const reading = (await interrupt(server, endless({ n: 32 }))).text();
      const [health, refusal] = await Promise.all([server.fetch("/health"), post(server, CHAT, greeting)]);
      assert.deepEqual([health.status, refusal.status, refusal.headers.get("retry-after")], [503, 503, "1"]);
      assert.equal(parseEvents(await reading).at(-2).error.code, "shutting_down");
      assert.equal(await server.exited, 0);
      assert.doesNotMatch(server.log(), /failed/);
    }),
  );

  test("a config file, a key from the environment and a JSON log that holds no key and no prompt", SLOW, () => {
    const config = `\ufeffmodel: ${model.path}\r\nport: 0\r\nthreads: 1\r\ndevice: cpu\r\nlog_format: json\r\nenforce-eager: true\r\n`;
    const started = startPlumbline(["serve", "--config", file("c.yaml", config)], { VLLM_API_KEY: "secret-key\n" });
    return using(whenServing(started), async (server) => {
      const send = (key) => post(server, CHAT, { messages: [user("secret")] }, { headers: { "x-api-key": key } });
      assert.deepEqual([(await send("secret-guess")).status, (await send("secret-key")).status], [401, 200]);
      await until(() => server.log().includes('"status":200'));
      const lines = server
        .log()
        .trim()
        .split("\n")
        .map((line) => JSON.parse(line));
      assert.deepEqual(
        lines.flatMap(({ status }) => status ?? []),
        [401, 200],
      );
      assert.doesNotMatch(server.log(), /secret/);
    });
  });

  test("by default a foreign page or host name is refused, and salts share no cache", SLOW, () =>
    using(startServer(model.path, ["--enable-prompt-tokens-details"]), async (server) => {
      assert.match(curl("-H", "Host: other.test", `${server.url}/v1/models`), /host_not_allowed/);
      assert.match(curl("-H", "Origin: http://other.test", "-d", "{}", server.url + CHAT), /origin_not_allowed/);
      const cached = [];
      for (const cache_salt of ["a", "b", undefined, "a"]) {
        const { usage } = await postJson(server, CHAT, { messages: [user("Shared text. ".repeat(20))], cache_salt });
        cached.push(usage.prompt_tokens_details.cached_tokens > 0);
      }
      assert.deepEqual(cached, [false, false, false, true]);
      assert.ok((await scrape(server))("vllm:prefix_cache_hits_total") > 200);
      await post(server, CHAT, { ...greeting, logit_bias: { "1\nforged": 1 } }, { headers: { "x-request-id": 'a"=' } });
      await until(() =>
        / 400 request_id="a\\"=" duration_ms=\d+ error=logit_bias reason=invalid_field\n/.test(server.log()),
      );
    }),
  );

  test("TLS", { ...SLOW, skip: needsTool("openssl") }, async () => {
    const [cert, key, other] = ["cert.pem", "key.pem", "other.pem"].map((name) => file(name));
    const request =
      "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=t -addext subjectAltName=IP:127.0.0.1";
    for (const keyFile of [other, key]) {
      execFileSync("openssl", [...request.split(" "), "-keyout", keyFile, "-out", cert], { stdio: "ignore" });
    }
    await assert.rejects(
      startServer(model.path, ["--ssl-certfile", cert, "--ssl-keyfile", other]),
      /is not the key of/,
    );
    await using(startServer(model.path, ["--ssl-certfile", cert, "--ssl-keyfile", key]), async ({ url }) => {
      assert.match(url, /^https:/);
      assert.match(curl("--cacert", cert, "-d", JSON.stringify(greeting), url + CHAT), /Hello\./);
    });
  });

  test("a Unix socket is taken over from a killed server, never from a live one, and removed", SLOW, async () => {
    const flags = ["--uds", file("s.sock")];
    const killed = await startServer(model.path, flags);
    await assert
      .rejects(startServer(model.path, flags), /is in use/)
      .finally(() => process.kill(killed.pid, "SIGKILL"));
    await killed.exited;
    await using(startServer(model.path, flags), async () => {
      const words = ["--unix-socket", flags[1], "-d", JSON.stringify({ ...greeting, stream: true })];
      assert.equal(foldChat(parseEvents(curl(...words, `http://any${CHAT}`))).choices[0].message.content, "Hello.");
    });
    assert.ok(!existsSync(flags[1]));
  });

  test("two models each have their own engine, name, flags and metrics", SLOW, async () => {
    const other = await scriptedModel({ greet: "Good day." }, { contextLength: 65_536 });
    const perModel = JSON.stringify({ [other.path]: { "max-model-len": 512 } });
    const words = [model.path, other.path, "--served-model-name", "a", "b", "--per-model", perModel];
    await using(
      whenServing(startPlumbline(["serve", ...words, "--port=0", "--threads=1", "--device=cpu"])),
      async (server) => {
        const { data } = await (await server.fetch("/v1/models")).json();
        assert.deepEqual(
          data.map(({ id, max_model_len }) => `${id} ${max_model_len}`),
          ["a 32768", "b 512"],
        );
        assert.doesNotMatch(server.log(), /Warning/);
        const say = async (name) =>
          (await postJson(server, CHAT, { ...greeting, model: name })).choices[0].message.content;
        assert.deepEqual(await Promise.all(["a", "b", undefined].map(say)), ["Hello.", "Good day.", "Hello."]);
        assert.equal((await scrape(server))("vllm:generation_tokens_total", 'model_name="b"'), 10);
      },
    ).finally(other.remove);
  });

  test("systemd hears READY=1", { ...SLOW, skip: needsPython() || needsTool("systemd-notify") }, async () => {
    const listen = `import socket, sys
s = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM); s.bind(sys.argv[1]); s.settimeout(60); print(s.recv(4096).decode())`;
    const socket = file("notify.sock");
    const manager = spawn(python, ["-c", listen, socket], { stdio: ["ignore", "pipe", "inherit"] });
    const heard = once(manager.stdout, "data");
    await until(() => existsSync(socket));
    await using(startServer(model.path, [], { NOTIFY_SOCKET: socket }), async (server) => {
      assert.match(`${await heard}`, /READY=1\nSTATUS=Serving test/);
      assert.equal((await server.fetch("/health")).status, 200);
    });
  });

  test("the unit passes systemd-analyze verify", { ...SLOW, skip: needsTool("systemd-analyze") }, () => {
    const unit = readFileSync(new URL("../../../deploy/plumbline.service", import.meta.url), "utf8");
    // It checks that the program is installed, so the runtime stands in for it.
    const copy = file("plumbline.service", unit.replace("/usr/local/bin/plumbline", process.execPath));
    const { status, stderr } = spawnSync("systemd-analyze", ["verify", copy], { encoding: "utf8" });
    assert.deepEqual([status, stderr.split("\n").filter((line) => line.includes("plumbline.service"))], [0, []]);
  });
});
