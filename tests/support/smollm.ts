// The real model that some tests download.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join } from "node:path";
import { skipUnless } from "./needs.ts";

export const SMOLLM = "HuggingFaceTB/SmolLM2-135M-Instruct";

/** A `skip` option for tests of the real model, which must be in the Hugging Face cache or be downloadable. */
export async function needsSmolLM(model = SMOLLM) {
  const {
    HF_HUB_CACHE,
    HF_HOME = join(homedir(), ".cache/huggingface"),
    HF_ENDPOINT = "https://huggingface.co",
  } = process.env;
  const cached = existsSync(
    join(HF_HUB_CACHE ?? join(HF_HOME, "hub"), `models--${model.replace("/", "--")}`, "snapshots"),
  );
  const reachable = () =>
    fetch(`${HF_ENDPOINT}/${model}/resolve/main/config.json`, {
      method: "HEAD",
      signal: AbortSignal.timeout(5000),
    }).then(
      (response) => response.ok,
      () => false,
    );
  return skipUnless(cached || (await reachable()), `${model}, cached or downloadable`);
}
