// Builds the tables of vLLM's flags that do nothing here, from lists of their names.

import type { Flag, Flags } from "./flag.ts";

const SHORT: Readonly<Record<string, string>> = {
  "api-server-count": "asc",
  "attention-config": "ac",
  "compilation-config": "cc",
  "data-parallel-address": "dpa",
  "data-parallel-backend": "dpb",
  "data-parallel-external-lb": "dpe",
  "data-parallel-hybrid-lb": "dph",
  "data-parallel-multi-port-external-lb": "dpm",
  "data-parallel-rank": "dpn",
  "data-parallel-rpc-port": "dpp",
  "data-parallel-size-local": "dpl",
  "data-parallel-start-rank": "dpr",
  "decode-context-parallel-size": "dcp",
  "diffusion-config": "dc",
  nnodes: "n",
  "node-rank": "r",
  "prefill-context-parallel-size": "pcp",
  "optimization-level": "O",
};

const VALUES: Readonly<Record<string, string>> = { "=": "VALUE", "{}": "JSON", "...": "VALUE..." };

/** A name ends in `=` if it takes a value, `{}` for JSON, and `...` for a list. `adapt` finishes each flag. */
export function unserved(help: string, names: string, adapt = (flag: Flag, _name: string): Flag => flag): Flags {
  const entries = names.split(/\s+/).map((marked) => {
    const [, name = "", mark = ""] = /^([\w-]+)(.*)$/.exec(marked) ?? [];
    const value = VALUES[mark];
    const common = { help, short: SHORT[name], unserved: true } as const;
    const flag: Flag = value
      ? { ...common, kind: mark === "..." ? "list" : "value", value, read: String, clears: true }
      : { ...common, kind: "switch" };
    return [name, adapt(flag, name)];
  });
  return Object.fromEntries(entries);
}

export const retired = (flag: Flag): Flag => ({ ...flag, retired: true });
