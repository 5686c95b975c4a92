// The web page's files and pure functions, with no browser.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import fc from "fast-check";
import { fakeServer } from "../../support/fake-server.ts";

const folder = new URL("../../../api/page/browser/", import.meta.url);

/** Through a data URL, because Bun keeps one module a path, and the server imports these files as text. */
const load = (name) => import(`data:text/javascript;base64,${readFileSync(new URL(name, folder), "base64")}`);

test("every file of the page is served as it is, under the policy", async () => {
  const server = fakeServer();
  for (const name of readdirSync(folder).filter((file) => file !== "tsconfig.json")) {
    const response = await server.fetch(name === "index.html" ? "/?from=bookmark" : `/page/${name}`);
    assert.equal(await response.text(), readFileSync(new URL(name, folder), "utf8"));
    assert.match(response.headers.get("content-security-policy"), /^default-src 'none'(?!.*(unsafe|\*|:))/);
  }
});

test("nothing else is served as a file", async () => {
  const server = fakeServer();
  for (const path of ["/page/tsconfig.json", "/page/..%2Ffiles.ts", "/page/__proto__", "/page/"]) {
    assert.equal((await server.fetch(path)).status, 404, path);
  }
});

test("a shell hands curl the same URL and body, whatever they hold", async () => {
  const { curlCommand } = await load("curl.js");
  const awkward = fc.constantFrom(..."'\"`$\\!\n\r;&|*( \0\x1b\x7f\x9b\u202e\u2028\u{e0041}é😀", "$(echo x)");
  const property = fc.property(fc.string({ unit: awkward }), (content) => {
    const url = "http://127.0.0.1/it's$HOME/v1";
    const command = curlCommand(url, { content }, false);
    assert.doesNotMatch(command.replaceAll(" \\\n", ""), /\p{C}/u);
    const words = execFileSync("sh", ["-c", `curl() { printf '%s\\n' "$@"; }; ${command}`], { encoding: "utf8" });
    assert.equal(words.split("\n")[2], url);
    assert.deepEqual(JSON.parse(words.split("\n").at(-2)), { content });
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

test("the plots add up every model's series", async () => {
  const { readMetrics } = await load("metrics.js");
  const text = `# HELP vllm:num_requests_running 9
vllm:num_requests_running{model_name="a} 7"} 2
vllm:num_requests_running{model_name="b"} 1.0
vllm:num_requests_running_else 50
vllm:kv_cache_usage_perc{model_name="a"} 0.5
vllm:kv_cache_usage_perc{model_name="b"} 0.75
vllm:generation_tokens_total 1e3
`;
  const expected = { seconds: 4, running: 3, waiting: 0, used: 0.75, tokens: 1000, hits: 0, queries: 0 };
  assert.deepEqual(readMetrics(text, 4), expected);
});
