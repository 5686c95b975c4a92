// pip's settings, against pip's own reading of the same files.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { test } from "node:test";
import { needsPython, python } from "../../support/needs.ts";
import { scratchFiles } from "../../support/scratch.ts";

const file = scratchFiles();
const [USER, LEGACY] = [".config/pip/pip.conf", ".pip/pip.conf"];
const PIP = `from pip._internal.commands import create_command
print(create_command("download").parse_args([])[0].index_url.strip())`;
const OURS = `import { pipSetting } from ${JSON.stringify(join(import.meta.dirname, "../../../cli/cuda/pip-settings.ts"))};
console.log(pipSetting("index-url").value)`;

const CASES = {
  "Windows line ends, a comment and an underscore": [{ [USER]: "; a\r\n[global]\r\nIndex_URL : http://a/x=1\r\n" }],
  "a value on its own line": [{ [USER]: "[global]\ntimeout = 5\nindex-url =\n    http://a\n" }],
  "the newer file over the older": [
    { [LEGACY]: "[global]\nindex-url=http://b", [USER]: "[global]\nindex-url=http://a" },
  ],
  "a command's section over global": [
    { [LEGACY]: "[download]\nindex-url=http://a", [USER]: "[global]\nindex-url=http://b" },
  ],
  "the variable over a file": [{ [USER]: "[download]\nindex-url=http://b" }, { PIP_INDEX_URL: "http://a" }],
  "a named file in place of the user's": [
    { [USER]: "[download]\nindex-url=http://b", named: "[global]\nindex-url=http://a" },
    { PIP_CONFIG_FILE: "named" },
  ],
};

for (const [index, [name, [files, variables]]] of Object.entries(CASES).entries()) {
  test(name, { skip: needsPython(), timeout: 60_000 }, () => {
    const home = file(`${index}`);
    for (const [path, text] of Object.entries(files)) {
      mkdirSync(dirname(join(home, path)), { recursive: true });
      writeFileSync(join(home, path), text);
    }
    const options = { cwd: home, env: { HOME: home, ...variables }, encoding: "utf8" };
    const ours = execFileSync(process.execPath, ["--eval", OURS], options);
    assert.match(ours, /^http:\/\/a/);
    assert.equal(ours, execFileSync(python, ["-c", PIP], options));
  });
}
