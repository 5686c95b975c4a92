// The forms in which vLLM's users write `--speculative-config`.

import assert from "node:assert/strict";
import { test } from "node:test";
import { speculativeConfig } from "../../../cli/flags/speculative-config.ts";

for (const [config, source, warning] of [
  [{}, "ngram"],
  [{ model: "[ngram]" }, "ngram"],
  [{ model: "org/small" }, "org/small"],
  [{ method: "draft_model", model: "org/small", quantization: "q8_0" }, "org/small"],
  [{ model: "org/small", num_speculative_tokens: 0 }, "ngram"],
  [{ model: "org/small", draft_tensor_parallel_size: 1 }, "org/small", /"draft_tensor_parallel_size" has no effect/],
  [{ method: "draft_model" }, "ngram", /needs a "model"; using ngram/],
  [{ method: "mtp" }, "head"],
  [{ method: "qwen3_next_mtp", num_speculative_tokens: 2 }, "head"],
  [{ model: "org/Llama-EAGLE3" }, "ngram", /is not available; using ngram/],
  [{ method: "suffix", model: "org/small" }, "ngram", /"suffix" is not available/],
]) {
  test(`${JSON.stringify(config)} drafts with ${source}`, () => {
    const { speculation, draftModel, warnings } = speculativeConfig(JSON.stringify(config));
    assert.equal(speculation.head ? "head" : (draftModel?.name ?? "ngram"), source);
    assert.match(warnings.join("\n"), warning ?? /^$/);
  });
}
