// The vision tower that each architecture's multimodal checkpoints have.

import type { Architecture } from "../architectures/architecture.ts";
import { gemma3 } from "../architectures/gemma3.ts";
import { gemma4, gemma4Unified } from "../architectures/gemma4.ts";
import { idefics3 } from "../architectures/idefics3.ts";
import { ministral3 } from "../architectures/ministral3.ts";
import { mistral } from "../architectures/mistral.ts";
import { qwen3Vl, qwen3VlMoe, qwen25Vl } from "../architectures/qwen-vl.ts";
import { qwen35, qwen35Moe } from "../architectures/qwen3.5.ts";
import { gemma3Tower } from "./gemma3.ts";
import { gemma4Tower, gemma4UnifiedTower } from "./gemma4.ts";
import { idefics3Tower } from "./idefics3.ts";
import { pixtralTower } from "./pixtral.ts";
import { qwen3Tower, qwen25Tower, qwen35Tower } from "./qwen.ts";
import type { Tower } from "./tower.ts";

export const TOWERS: ReadonlyMap<Architecture, Tower> = new Map([
  [idefics3, idefics3Tower],
  [mistral, pixtralTower],
  [ministral3, pixtralTower],
  [qwen25Vl, qwen25Tower],
  [qwen3Vl, qwen3Tower],
  [qwen3VlMoe, qwen3Tower],
  [qwen35, qwen35Tower],
  [qwen35Moe, qwen35Tower],
  [gemma3, gemma3Tower],
  [gemma4, gemma4Tower],
  [gemma4Unified, gemma4UnifiedTower],
]);
