// Choosing among a repository's GGUF files.

import assert from "node:assert/strict";
import { test } from "node:test";
import { chooseGguf } from "../../../models/gguf/choose.ts";

const CASES = [
  [["gpt-oss-20b-mxfp4.gguf", "README.md"], undefined, 0],
  [["Qwen3-8B-Q4_K_M.gguf", "Qwen3-8B-UD-Q4_K_M.gguf", "Qwen3-8B-Q4_K_S.gguf"], "q4_k_m", 0],
  [["Qwen3-8B-UD-Q4_K_XL.gguf", "Qwen3-8B-Q4_K.gguf"], "Q4_K_XL", 0],
  [["m-Q2_K_L.gguf", "m-Q2_K.gguf", "m-IQ2_K.gguf"], "Q2_K", 1],
  [["llama-2-7b.Q4_0.gguf", "llama-2-7b.Q4_0_4_4.gguf"], "Q4_0", 0],
  [["m-q4_0-00001-of-00002.gguf", "m-q4_0-00002-of-00002.gguf", "m-q4_0.gguf"], "Q4_0", 2],
  [["Q8_0/m-00002-of-00002.gguf", "Q8_0/m-00001-of-00002.gguf", "m-F16.gguf"], "Q8_0", 1],
  [["mmproj-m-F16.gguf", "m_f16.gguf", "m-BF16.gguf"], "F16", 1],
  [["a-Q8_0.gguf", "b-Q8_0.gguf"], "b-Q8_0.gguf", 1],
  [["a-Q8_0.gguf", "b-Q8_0.gguf"], "Q8_0", /Several files match.*a-Q8_0\.gguf, b-Q8_0\.gguf/],
  [["m-Q8_0.gguf", "m-F16.gguf"], undefined, /no Q4_K_M.*F16, Q8_0/],
];

test("a QUANT picks one model among the names that publishers use", () => {
  for (const [files, quant, due] of CASES) {
    if (due instanceof RegExp) assert.throws(() => chooseGguf("org/m", files, quant), due);
    else assert.equal(chooseGguf("org/m", files, quant), files[due]);
  }
});
