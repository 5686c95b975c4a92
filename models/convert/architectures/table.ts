// The list of the architectures that convert.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import type { Architecture } from "./architecture.ts";
import { bert, distilbert, roberta } from "./bert.ts";
import { embeddingGemma } from "./embedding-gemma.ts";
import { deepseekV2, deepseekV3, glm4MoeLite } from "./deepseek.ts";
import { gemma2 } from "./gemma2.ts";
import { gemma3 } from "./gemma3.ts";
import { gemma4, gemma4Unified } from "./gemma4.ts";
import { glm, glm4 } from "./glm4.ts";
import { glm4Moe } from "./glm4-moe.ts";
import { gptOss } from "./gpt-oss.ts";
import { gpt2 } from "./gpt2.ts";
import { granite, granite4, granite4Hybrid, graniteMoe } from "./granite.ts";
import { refuseGraphless } from "./graphless.ts";
import { idefics3 } from "./idefics3.ts";
import { lfm2 } from "./lfm2.ts";
import { llama } from "./llama.ts";
import { minimaxM2 } from "./minimax-m2.ts";
import { ministral3 } from "./ministral3.ts";
import { mistral } from "./mistral.ts";
import { mixtral } from "./mixtral.ts";
import { nemotronH } from "./nemotron-h.ts";
import { modernBert } from "./modern-bert.ts";
import { nomicBert } from "./nomic-bert.ts";
import { olmo2, olmo3 } from "./olmo2.ts";
import { phi3, phi3Windowed } from "./phi3.ts";
import { qwen3Vl, qwen3VlMoe, qwen25Vl } from "./qwen-vl.ts";
import { qwen2 } from "./qwen2.ts";
import { qwen2Moe } from "./qwen2-moe.ts";
import { qwen35, qwen35Moe } from "./qwen3.5.ts";
import { qwen3 } from "./qwen3.ts";
import { qwen3Moe } from "./qwen3-moe.ts";
import { qwen3Next } from "./qwen3-next.ts";
import { smolLm3 } from "./smollm3.ts";
import { whisper } from "./whisper.ts";

const ARCHITECTURES: readonly Architecture[] = [
  llama,
  idefics3,
  mistral,
  ministral3,
  mixtral,
  qwen2,
  qwen2Moe,
  qwen25Vl,
  qwen3,
  qwen3Moe,
  qwen3Vl,
  qwen3VlMoe,
  qwen3Next,
  qwen35,
  qwen35Moe,
  glm4Moe,
  glm4MoeLite,
  deepseekV2,
  deepseekV3,
  nemotronH,
  minimaxM2,
  gptOss,
  gemma2,
  gemma3,
  gemma4,
  gemma4Unified,
  glm,
  glm4,
  phi3Windowed,
  phi3,
  granite,
  graniteMoe,
  granite4Hybrid,
  granite4,
  smolLm3,
  olmo2,
  olmo3,
  lfm2,
  gpt2,
  bert,
  roberta,
  distilbert,
  modernBert,
  nomicBert,
  embeddingGemma,
  whisper,
];

export function findArchitecture(config: JsonFields): Architecture {
  const names = config.list("architectures") ?? [];
  const type = config.string("model_type");
  const found = ARCHITECTURES.find(
    ({ classes, modelType = type, suits }) =>
      modelType === type && classes.some((name) => names.includes(name)) && (suits?.(config) ?? true),
  );
  if (found) return found;
  refuseGraphless(config);
  const known = [...new Set(ARCHITECTURES.map(({ title }) => title))].join(", ");
  const what =
    names.length > 0
      ? `its architecture is ${names.join(", ")}${type ? ` (${type})` : ""}`
      : "its config.json names no architecture";
  throw new Unsupported(`${what}, and those that convert are ${known}`);
}
