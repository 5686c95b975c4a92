// Converts Qwen3's mixtures of experts.

import type { Architecture } from "./architecture.ts";
import { routedExperts } from "./parts/experts.ts";
import { describeQwen3 } from "./qwen3.ts";

export const qwen3Moe: Architecture = {
  title: "Qwen3-MoE",
  classes: ["Qwen3MoeForCausalLM"],
  ggufName: "qwen3moe",
  defaults: { norm_topk_prob: false },
  describe: (config) => describeQwen3(config, routedExperts(config)),
};
