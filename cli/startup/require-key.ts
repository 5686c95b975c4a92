// Stops a server that was meant to have an API key from starting without one.

import type { KeyRing } from "../../api/http/key-guard.ts";
import { SetupError } from "../../common/setup-error.ts";
import { log } from "../log.ts";

/**
 * A template or a secret that was not filled in leaves a key's setting blank. `blanks` has the places of the config
 * file's blank flags.
 */
export function requireKey(keys: KeyRing, blanks: ReadonlyMap<string, string>, environment: NodeJS.ProcessEnv): void {
  for (const name of ["api-key", "api-key-file"]) {
    const place = blanks.get(name);
    if (place === undefined) continue;
    const fault = `In ${place}: --${name} is blank. Fill it in, in quotes if it starts with #, or remove the line`;
    if (keys.isOpen) throw new SetupError(`${fault} to serve with no key.`);
    log(`Warning: ${fault}`);
  }
  if (keys.isOpen && environment.VLLM_API_KEY !== undefined) {
    throw new SetupError("VLLM_API_KEY is set but empty. Give it a key, or unset it to serve with no key.");
  }
}
