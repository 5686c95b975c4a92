// Skips a test whose fixture is absent, and says so.

import { existsSync } from "node:fs";
import { fileURLToPath } from "node:url";

/** A `skip` option for node:test. In CI nothing may be absent, so there it throws. */
export function skipUnless(present, what) {
  if (present) return false;
  if (process.env.CI) throw new Error(`CI must provide ${what}`);
  console.warn(`skipped: these tests need ${what}`);
  return `needs ${what}`;
}

export const shared = fileURLToPath(new URL("../../../shared/", import.meta.url));
export const python = process.env.PLUMBLINE_PYTHON ?? "";

export const needsShared = () => skipUnless(existsSync(`${shared}wire`), "the folder ../shared");
export const needsPython = () => skipUnless(python !== "", "PLUMBLINE_PYTHON, a Python with tests/requirements.txt");
