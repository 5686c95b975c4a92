// Builds a pretend CUDA back end and kernels that compute on the host, so that the GPU's paths give real results.

import { readdirSync } from "node:fs";
import { join } from "node:path";
import { llamaHeaders } from "../../../ffi/build/llama-cpp.ts";
import { compile, glueUnits } from "../../../ffi/build/objects.ts";
import { buildFolder, root, run, step } from "../../../ffi/build/steps.ts";

/** For a test that the GPU check also runs, on a real one. */
export const anyGpu = () => (process.env.PLUMBLINE_REAL_GPU ? {} : hostGpu(2 ** 31));

/** The environment in which an engine finds two such GPUs, of `bytes` each. */
export function hostGpu(bytes = 2 ** 30) {
  const sources = ["backend.cpp", "kernels.cpp"].map((name) => join(root, "tests/support/host-gpu", name));
  const objects = compile(glueUnits(llamaHeaders(), ["-O2", "-march=native", "-fvisibility=default"], sources));
  const libraries = join(buildFolder, "lib");
  const ggml = readdirSync(libraries).filter((name) => /^libggml(-base)?\./.test(name));
  const words = [...objects, ...ggml.map((name) => join(libraries, name)), "-shared"];
  const library = join(
    step("host-gpu", words, (draft) => run("c++", [...words, "-o", join(draft, "cuda.so")])),
    "cuda.so",
  );
  return { GGML_BACKEND_PATH: library, PLUMBLINE_CUDA_KERNELS: library, PRETEND_BYTES: `${Math.round(bytes)}` };
}
