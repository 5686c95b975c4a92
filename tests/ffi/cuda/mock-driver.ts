// Builds a stand-in for NVIDIA's driver.

import { readFileSync } from "node:fs";
import { join } from "node:path";
import { root, run, step } from "../../../ffi/build/steps.ts";

/** The variables with which a process finds it, such as `mockDriver({ VERSION: 12040 })`. */
export function mockDriver(settings = {}) {
  const source = join(root, "tests/ffi/cuda/mock-driver.cpp");
  const folder = step("mock-driver", [readFileSync(source)], (draft) =>
    run("c++", [source, "-shared", "-fPIC", "-Wl,-soname,libcuda.so.1", "-o", join(draft, "libcuda.so.1")]),
  );
  const variables = Object.entries(settings).map(([name, value]) => [`MOCK_${name}`, `${value}`]);
  return { LD_LIBRARY_PATH: folder, ...Object.fromEntries(variables) };
}
