// Temporary files for a suite.

import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { after } from "node:test";

/** A folder that lasts for a suite. The function gives a path in it, and writes `content` there if there is any. */
export function scratchFiles() {
  const folder = mkdtempSync(join(tmpdir(), "plumbline-test-"));
  after(() => rmSync(folder, { recursive: true, force: true }));
  return (name, content) => {
    if (content !== undefined) writeFileSync(join(folder, name), content);
    return join(folder, name);
  };
}
