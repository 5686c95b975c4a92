// Turns an admin's order into a model's plan: which of the server's flags it takes, and which it may set.

import { SetupError } from "../../common/setup-error.ts";
import type { ModelOrder } from "../../engine/frontend/catalogue.ts";
import { flagsOfObject, nameOf } from "../flags/config-file.ts";
import { mediaFlags } from "../flags/media-flags.ts";
import { modelFlags } from "../flags/model-flags.ts";
import { suggestion } from "../flags/parser.ts";
import type { ModelPlan, ModelValues } from "../startup/model-plan.ts";
import { type AllowedSources, allowedSource } from "./allowed-source.ts";

type FlagName = keyof typeof modelFlags;

/** How the machine is used. An order may set these too. */
const TUNING: readonly FlagName[] = [
  ...["device", "threads", "gpu-memory-utilization", "tensor-parallel-size", "paged-attention"],
  ...["max-num-seqs", "max-num-batched-tokens", "kv-cache-dtype", "enable-prefix-caching", "swap-space"],
  ...["unload-after-idle", "tool-strict-level", "auto-truncate"],
] as const;

/** The server's other flags describe the models of its command line, and would not suit another. */
export const INHERITED: readonly string[] = [
  ...TUNING,
  ...Object.keys(mediaFlags).filter((name) => name !== "mm-processor-kwargs"),
  ...(["hf-token", "download-dir", "scheduling-policy"] satisfies FlagName[]),
];

/** None of these names a file, a host or another model, so an order cannot reach past the operator's lists. */
export const SETTABLE: readonly string[] = [
  ...TUNING,
  ...([
    ...["revision", "quantization", "runner", "max-model-len", "kv-cache-tokens", "language-model-only"],
    ...["reasoning-parser", "tool-call-parser", "default-chat-template-kwargs", "override-generation-config"],
  ] as const satisfies FlagName[]),
];

export interface OrderRules extends AllowedSources {
  readonly values: ModelValues;
  /** The operator's `--per-model`, which may set any flag. */
  readonly perModel: ReadonlyMap<string, ModelValues>;
}

export function planOrder({ source, names, flags = {} }: ModelOrder, rules: OrderRules): ModelPlan {
  const allowed = allowedSource(source, rules);
  const stray = Object.keys(flags).find((key) => !SETTABLE.includes(nameOf(key)));
  if (stray !== undefined) {
    throw new SetupError(
      `A request cannot set the flag ${JSON.stringify(stray)}.${suggestion(nameOf(stray), SETTABLE)} It can set ` +
        `${SETTABLE.join(", ")}. The server's --per-model takes any other.`,
    );
  }
  const inherited = Object.entries(rules.values).filter(([name]) => INHERITED.includes(name));
  const values: ModelValues = {
    ...Object.fromEntries(inherited),
    ...(rules.perModel.get(source) ?? rules.perModel.get(allowed)),
    ...flagsOfObject(modelFlags, flags, "flags"),
  };
  return { source: allowed, names: [...new Set(names ?? values["served-model-name"] ?? [source])], values };
}
