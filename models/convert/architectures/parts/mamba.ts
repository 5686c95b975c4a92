// Maps a Mamba-2 layer.

import { Unsupported } from "../../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../../files/json-fields.ts";
import { asF32 } from "../../tensors/floats.ts";
import { reshape, squeeze } from "../../tensors/rearrange.ts";
import { linear } from "./blocks.ts";
import type { Mlp } from "./experts.ts";

export interface MambaSizes {
  readonly heads: number;
  readonly groups: number;
  /** The width of all heads together. */
  readonly inner: number;
  readonly kernel: number;
  readonly state: number;
}

export function describeMamba(config: JsonFields, { heads, groups, inner, kernel, state }: MambaSizes): Mlp {
  const [least = 0, most] = config.list("time_step_limit") ?? [];
  if (least !== 0 || typeof most === "number") {
    throw new Unsupported("its config sets a time_step_limit, and the engine has none");
  }
  return {
    metadata: {
      "ssm.conv_kernel": { u32: kernel },
      "ssm.state_size": { u32: state },
      "ssm.group_count": { u32: groups },
      "ssm.time_step_rank": { u32: heads },
      "ssm.inner_size": { u32: inner },
    },
    tensors: (mixer) => ({
      ...linear("ssm_in", mixer.under("in_proj")),
      "ssm_conv1d.weight": asF32(squeeze(mixer.get("conv1d.weight"))),
      "ssm_conv1d.bias": mixer.get("conv1d.bias"),
      "ssm_dt.bias": mixer.get("dt_bias"),
      ssm_a: asF32(reshape(mixer.get("A_log"), [heads, 1]), (logarithm) => -Math.exp(logarithm)),
      ssm_d: asF32(reshape(mixer.get("D"), [heads, 1])),
      "ssm_norm.weight": asF32(reshape(mixer.get("norm.weight"), [groups, inner / groups])),
      ...linear("ssm_out", mixer.under("out_proj")),
    }),
  };
}
