// Cell tables against libllama's mask, and the GPU's plans and sampler against the host's.

import { test } from "node:test";
import { supportedSets } from "../../../ffi/kernels.ts";
import { tinyModels } from "../../support/in-process.ts";
import { assertPagingPasses, buildProgram, effort } from "./programs.ts";

const tiny = tinyModels();

test("tables show each token the cells of its mask, and the device's code agrees", { timeout: 3_600_000 }, async () => {
  await assertPagingPasses(buildProgram("paging"), supportedSets().at(-1), effort, tiny);
});
