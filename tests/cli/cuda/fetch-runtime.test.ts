// Fetching CUDA's libraries from a mock package index, and with more effort, the real ones.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { createHash, randomBytes } from "node:crypto";
import { once } from "node:events";
import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { fetchRuntime } from "../../../cli/cuda/fetch-runtime.ts";
import { chooseIndexes } from "../../../cli/cuda/package-index.ts";
import { fetchedRuntime, RUNTIME_FILES } from "../../../ffi/cuda/runtime.ts";
import { sizeOf } from "../../../models/files/disk.ts";
import { mockDriver } from "../../ffi/cuda/mock-driver.ts";
import { EFFORT } from "../../support/fuzz.ts";
import { needsPython, python } from "../../support/needs.ts";
import { plumbline, refuses, sandboxTest, until } from "../../support/sandbox.ts";

const zipping = { skip: needsPython() };

/** Zipped by Python, and laid out as NVIDIA's are. */
function wheelsIn(root) {
  return Object.entries(RUNTIME_FILES).map(([project, names]) => {
    const [folder, file] = [join(root, project), `${project.replaceAll("-", "_")}-13.0+a-py3-none-any.whl`];
    mkdirSync(join(folder, "nvidia/cu13/lib"), { recursive: true });
    for (const name of [...names, "libother.so", "License.txt"]) {
      writeFileSync(join(folder, "nvidia/cu13/lib", name), name + randomBytes(40_000).toString("hex"));
    }
    execFileSync(python, ["-m", "zipfile", "--create", file, "nvidia"], { cwd: folder });
    const content = readFileSync(join(folder, file));
    const sha256 = createHash("sha256").update(content).digest("hex");
    return { project, file, content, sha256, bytes: content.length, unpackedBytes: 1e6, folder };
  });
}

/** `send` may change how a file is sent. */
async function startIndex(wheels, send = (response, content) => response.end(content)) {
  const requests = [];
  const server = createServer(({ url, headers }, response) => {
    requests.push({ url, ...headers });
    const listed = wheels.find(({ project }) => url === `/simple/${project}/`);
    const wheel = wheels.find(({ file }) => url === `/files/${encodeURIComponent(file)}`);
    if (listed)
      return response.end(
        `<a href=x.whl>x</a>\n<A data-x="1" HREF="../../files/${encodeURIComponent(listed.file)}#sha256=0">`,
      );
    if (!wheel) return response.writeHead(404).end();
    const start = Number(/\d+/.exec(headers.range)?.[0] ?? 0);
    const range = start > 0 && { "content-range": `bytes ${start}-${wheel.bytes - 1}/${wheel.bytes}` };
    send(
      response.writeHead(range ? 206 : 200, { "content-length": wheel.bytes - start, ...range }),
      wheel.content.subarray(start),
    );
  }).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { host: `127.0.0.1:${server.address().port}`, requests, [Symbol.dispose]: () => server.close() };
}

const fetchFrom = (url, wheels, lines = []) =>
  fetchRuntime(
    wheels,
    () => chooseIndexes(url),
    (line) => lines.push(line),
  );

sandboxTest(
  "it keeps the libraries and the licence, resumes a cut download, and fetches once",
  async ({ root, lines }) => {
    const wheels = wheelsIn(root);
    let cuts = 1;
    using index = await startIndex(wheels, async (response, content) => {
      if (cuts-- <= 0) return response.end(content);
      response.write(content.subarray(0, 9000));
      await until(() => sizeOf(join(`${fetchedRuntime().path}-wheels`, wheels[0].file)) > 0);
      response.socket.end();
    });
    const url = ` "http://ann:p%40ss@${index.host}/simple" `;
    const folder = await fetchFrom(url, wheels, lines);
    assert.deepEqual(readdirSync(folder).sort(), ["License.txt", ...Object.values(RUNTIME_FILES).flat().sort()]);
    for (const { project, folder: source } of wheels) {
      for (const name of RUNTIME_FILES[project]) {
        assert.ok(readFileSync(join(folder, name)).equals(readFileSync(join(source, "nvidia/cu13/lib", name))));
      }
    }
    assert.ok(index.requests.every(({ authorization }) => authorization === `Basic ${btoa("ann:p@ss")}`));
    assert.ok(index.requests.some(({ range }) => range));
    assert.match(lines[0], /NVIDIA's End User License Agreement/);
    assert.doesNotMatch(lines.join(), /ann:|p%40ss/);

    index.requests.length = 0;
    assert.deepEqual([await fetchFrom(url, wheels), index.requests], [folder, []]);
    assert.match((await plumbline(["list"]).done).stdout, /^cuda-libraries +\d/m);
    assert.equal((await plumbline(["rm", "cuda-libraries"]).done).status, 0);
    assert.ok(!fetchedRuntime().isReady());
  },
  zipping,
);

sandboxTest(
  "a file that does not have its pinned hash is never unpacked",
  async ({ root }) => {
    const wheels = wheelsIn(root);
    using index = await startIndex(wheels, (response, content) => response.end(Buffer.from(content).fill(0, 99, 120)));
    await refuses(fetchFrom(`http://${index.host}/simple/`, wheels), /arrived damaged/);
    assert.ok(!fetchedRuntime().isReady());
  },
  zipping,
);

sandboxTest("the command names what is wrong with an index", async () => {
  using index = await startIndex([]);
  for (const [words, variable, message] of [
    [
      ["--index-url", `http://${index.host}`],
      "PIP_NO_INDEX=1",
      /is not listed at .* \(--index-url\).* ends in \/simple/,
    ],
    [[], `PIP_INDEX_URL=http://${index.host}/simple`, /is not listed at .* \(PIP_INDEX_URL\)/],
    [[], "PIP_NO_INDEX=1", /PIP_NO_INDEX tells pip to use no index/],
    [["-i", "mirror/simple"], "PIP_NO_INDEX=", /--index-url must be a URL/],
  ]) {
    const clean = ["env", "PIP_CONFIG_FILE=/dev/null", "PIP_EXTRA_INDEX_URL=", variable];
    const { status, stderr } = await plumbline(["fetch-cuda", ...words], clean).done;
    assert.equal(status, 1);
    assert.match(stderr, message);
  }
});

sandboxTest(
  "NVIDIA's own packages have their pinned hashes, and the back end loads on them",
  async () => {
    const { status, stdout, stderr } = await plumbline(["fetch-cuda"]).done;
    assert.equal(status, 0, stderr);
    const report = await plumbline(["doctor"], ["env", `LD_LIBRARY_PATH=${mockDriver().LD_LIBRARY_PATH}`]).done;
    assert.match(report.stdout, new RegExp(`libcublas +${stdout.trim()}/.*\n +libggml-cuda`));
  },
  { timeout: 900_000, skip: EFFORT <= 1 && "it downloads 425 MB" },
);
