// The npm package and the release archive.

import assert from "node:assert/strict";
import { execFileSync, spawn, spawnSync } from "node:child_process";
import { once } from "node:events";
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, symlinkSync } from "node:fs";
import { tmpdir } from "node:os";
import { basename, join } from "node:path";
import { after, before, describe, test } from "node:test";
import { buildFolder, root } from "../../ffi/build/steps.ts";
import manifest from "../../package.json" with { type: "json" };
import { components } from "../../packaging/licences.ts";
import { packRelease } from "../../packaging/release.ts";
import { skipUnless } from "../support/needs.ts";
import { scriptedModel } from "../support/scripted-model.ts";
import { SLOW } from "../support/server.ts";

const skip = skipUnless(existsSync(join(buildFolder, "lib")), "a finished build");

describe("packaging", { skip }, () => {
  let folder = "";
  before(() => {
    folder = mkdtempSync(join(tmpdir(), "plumbline package "));
  });
  after(() => rmSync(folder, { recursive: true }), SLOW);
  const run = (program, ...words) => execFileSync(program, words, { cwd: folder, encoding: "utf8", stdio: "pipe" });

  test("a tarball installed with no scripts names what it lacks, and then builds and serves", SLOW, async () => {
    const tarball = run("npm", "pack", "--silent", root).trim();
    run("npm", "install", "--prefix=.", "--ignore-scripts", "--prefer-offline", "--no-audit", `./${tarball}`);
    const command = join(folder, "node_modules/.bin/plumbline");
    const env = { ...process.env, PLUMBLINE_BUILD_FLAGS: "--no-cuda", PLUMBLINE_CACHE: join(folder, "cache") };

    const bare = join(folder, "bare");
    mkdirSync(bare);
    for (const tool of ["node", "npm", "git", "tar", "dirname", "readlink", "flock"]) {
      symlinkSync(run("sh", "-c", `command -v ${tool}`).trim(), join(bare, tool));
    }
    const lacking = spawnSync(command, ["--version"], { env: { ...env, PATH: bare }, encoding: "utf8" });
    assert.match(lacking.stderr, /c\+\+ is missing.*\ncargo is missing/);
    assert.equal(lacking.status, 1);

    // A step is named for its inputs, so these are used only if the tarball has the same native sources.
    const steps = join(folder, "node_modules/plumbline/.build");
    const reused = /^(objects|(prebuilt-cpu|llama-source|llguidance|rust|layer)-\w+)$/;
    for (const step of readdirSync(buildFolder).filter((name) => reused.test(name))) {
      cpSync(join(buildFolder, step), join(steps, step), { recursive: true });
    }
    const model = await scriptedModel({ greet: "Hello." });
    const child = spawn(command, ["serve", model.path, "--port", "0", "--threads", "1", "--device", "cpu"], {
      env,
      cwd: folder,
    });
    const exited = once(child, "exit");
    try {
      let log = "";
      const url = await new Promise((resolve, reject) => {
        child.stderr.on("data", (text) => {
          log += text;
          const found = log.match(/(http:\/\/127\.0\.0\.1:\d+)\D/);
          if (found) resolve(found[1]);
        });
        exited.then(() => reject(new Error(log)));
      });
      const body = JSON.stringify({ messages: [{ role: "user", content: "Hi" }] });
      const reply = await (await fetch(`${url}/v1/chat/completions`, { method: "POST", body })).json();
      assert.equal(reply.choices[0].message.content, "Hello.");
      assert.match(await (await fetch(url)).text(), /<title>Plumbline/);
      assert.ok(!existsSync(steps));
    } finally {
      // After child.kill, Deno reports the signal, and not the status with which the server ended.
      if (child.exitCode === null) process.kill(child.pid, "SIGTERM");
      model.remove();
    }
    assert.deepEqual(await exited, [0, null]);
    assert.equal(run(command, "--version"), `${manifest.version}\n`);
  });

  test("the release archive matches its checksum, and has the licences and deploy/", SLOW, () => {
    const executable = join(folder, "stand-in");
    cpSync(join(root, "packaging/plumbline"), executable);
    const archive = basename(packRelease(executable, { cuda: true }));
    assert.equal(run("sha256sum", "--check", `${archive}.sha256`), `${archive}: OK\n`);
    const listing = run("tar", "tvf", archive);
    assert.match(listing, /^-rwxr-xr-x 0\/0 .*\/plumbline$/m);
    const licences = ["llama.cpp", "llguidance", "zod"].map((name) => `licenses/${name}/LICENSE`);
    for (const path of ["LICENSE", "THIRD-PARTY-NOTICES.md", "deploy/", ...licences]) {
      assert.ok(listing.includes(` ${archive.replace(".tar.gz", "")}/${path}\n`), path);
    }
  });

  test("the notices name everything that the executable holds", SLOW, () => {
    const words = readFileSync(join(root, "THIRD-PARTY-NOTICES.md"), "utf8").split(/[\s,[\]]/);
    assert.deepEqual(
      components().filter(({ name }) => !words.includes(name)),
      [],
    );
  });
});
