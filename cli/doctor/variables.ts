// The doctor's findings on environment variables. It prints only the values of those that it knows to be no secret.

import { type Section, section } from "./report.ts";

const SHOWN =
  /^(PLUMBLINE_(CACHE|LOG|CPU_KERNELS|CUDA_KERNELS)|HF_(HOME|HUB_CACHE|HUB_OFFLINE)|CUDA_(HOME|PATH|VISIBLE_DEVICES|CACHE_PATH|CACHE_DISABLE)|NVIDIA_(VISIBLE_DEVICES|DRIVER_CAPABILITIES)|GGML_(BACKEND_PATH|VK_VISIBLE_DEVICES)|VK_(ICD_FILENAMES|DRIVER_FILES)|LD_(LIBRARY_PATH|PRELOAD)|VIRTUAL_ENV|CONDA_PREFIX|TMPDIR)$/;
const ADDRESSES = /^(HF_ENDPOINT|https?_proxy)$/i;
const NAMED = /^(PLUMBLINE|VLLM|HF|HUGGING_FACE|GGML)_/;

/** Credentials come before it, however they are written, and a token may come after it. */
function hostOf(address: string): string {
  const rest = address.replace(/^\s*\w+:\/\//, "");
  return /[/?#].*@/s.test(rest) ? "(set)" : rest.replace(/^.*@/s, "").replace(/[/?#].*/s, "");
}

function describe(name: string, value: string): string | undefined {
  if (SHOWN.test(name)) return value || "(empty)";
  if (ADDRESSES.test(name)) return hostOf(value);
  return NAMED.test(name) ? "(set)" : undefined;
}

export function variablesSection(): Section {
  const searched = process.env.LD_LIBRARY_PATH ? process.env.LD_LIBRARY_PATH.split(":") : [];
  return section("Environment", () => ({
    rows: Object.keys(process.env)
      .sort()
      .map((name) => [name, describe(name, process.env[name] ?? "")]),
    problems: [
      searched.some((folder) => !/^[/$]/.test(folder)) &&
        "LD_LIBRARY_PATH has an empty or relative entry, so libraries are loaded from the working directory. Take it out",
    ],
  }));
}
