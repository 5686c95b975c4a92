// plumbline doctor, on this machine and under mock drivers and bad settings.

import assert from "node:assert/strict";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import manifest from "../../../package.json" with { type: "json" };
import { mockDriver } from "../../ffi/cuda/mock-driver.ts";
import { plumbline, sandboxTest } from "../../support/sandbox.ts";

async function doctor(variables = {}, wrapper = []) {
  const settings = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const { status, stdout, stderr } = await plumbline(["doctor"], [...wrapper, "env", ...settings]).done;
  assert.equal(stderr, "");
  return { status, report: stdout, problems: stdout.split("\nProblems\n")[1] ?? "" };
}

sandboxTest(
  "it reports the build, the machine and the caches, with no secret and no request",
  async ({ root, hub }) => {
    const { status, report, problems } = await doctor({
      HF_TOKEN: "hf_secret",
      VLLM_API_KEY: "secret",
      HTTPS_PROXY: "http://ann:secret@proxy.invalid:3128/secret",
      TMPDIR: "/tmp/\x1b[2J",
    });
    for (const line of [
      `Version +${manifest.version}`,
      "Kernels +(our own|ggml's)",
      "Library +/.*libggml-cpu",
      String.raw`Open files +\d`,
      String.raw`Place +${root}/cache \(writable, may run code\)`,
      String.raw`HF_TOKEN +\(set\)`,
      "HTTPS_PROXY +proxy.invalid:3128$",
    ]) {
      assert.match(report, new RegExp(`^  ${line}`, "m"));
    }
    assert.ok(!report.includes("secret") && !report.includes("\x1b"), report);
    assert.deepEqual([status, hub.requests], [problems ? 1 : 0, []]);
  },
);

sandboxTest("each problem has its way out, and one does not hide another", async ({ root }) => {
  writeFileSync(join(root, "file"), "");
  const { status, problems } = await doctor({ HF_HOME: join(root, "file/hf"), LD_LIBRARY_PATH: "/usr/lib:" }, [
    "prlimit",
    "--nofile=512:512",
  ]);
  assert.equal(status, 1);
  for (const problem of [/Only 512 files.*ulimit -n/, /file\/hf|downloads/, /LD_LIBRARY_PATH has an empty/]) {
    assert.match(problems, problem);
  }
});

sandboxTest("an old driver is a problem, and so is one that crashes", async () => {
  const [old, crashing] = [await doctor(mockDriver({ VERSION: 12_040 })), await doctor(mockDriver({ STATUS: -1 }))];
  assert.match(old.report, /NVIDIA driver +.*for CUDA 12\.4/);
  assert.match(old.problems, /The NVIDIA GPU is not used: .*(install driver 580|no CUDA back end)/);
  assert.match(crashing.problems, /The check of CUDA stopped with SIG.*--device cpu/);
  assert.match(crashing.report, /^ {2}Kernels/m);
});
