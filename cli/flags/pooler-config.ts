// Reads the value of `--pooler-config`.

import type { Reading } from "../../ffi/pooler.ts";
import { jsonObject } from "./readers.ts";

export interface PoolerConfig {
  readonly reads?: Reading;
  readonly activates?: boolean;
  readonly warnings: readonly string[];
}

const CALIBRATE = "Ask for logits with use_activation false, and calibrate them in the client";
const PICK = "Ask /pooling for token_classify, and pick from its result in the client";

/** Keys that change results and that Plumbline lacks, with what to do. */
const REFUSED = new Map([
  ["dimensions", "Set dimensions in the request"],
  ["enable_chunked_processing", "Split long texts in the client, or cut them with --auto-truncate"],
  ["max_embed_len", "Set --max-model-len"],
  ["logit_mean", CALIBRATE],
  ["logit_sigma", CALIBRATE],
  ["step_tag_id", PICK],
  ["returned_token_ids", PICK],
]);

/** ALL is what `/pooling` does for a task by token, so it asks for nothing. */
function readingOf(key: string, value: unknown): Reading | undefined {
  const type = String(value).toLowerCase();
  const reading = (["mean", "cls", "last"] as const).find((each) => each === type);
  if (type === "all" || (reading && key !== "tok_pooling_type")) return reading;
  if (type === "step") throw new Error(`${key} STEP is not supported. ${PICK}`);
  throw new Error(
    `${key} must be ${key === "tok_pooling_type" ? "" : "MEAN, CLS, LAST or "}ALL, not ${JSON.stringify(value)}`,
  );
}

export function poolerConfig(text: string): PoolerConfig {
  let reads: Reading | undefined;
  let activates: boolean | undefined;
  const warnings: string[] = [];
  for (const [key, value] of Object.entries(jsonObject(text))) {
    if (value === null) continue;
    if (/^(seq_|tok_)?pooling_type$/.test(key)) reads = readingOf(key, value) ?? reads;
    // `normalize` is its earlier name.
    else if (key === "use_activation" || key === "normalize") {
      if (typeof value !== "boolean") throw new Error(`${key} must be true or false, not ${JSON.stringify(value)}`);
      activates = value;
    } else if (REFUSED.has(key) && value !== false) throw new Error(`${key} is not supported. ${REFUSED.get(key)}`);
    else if (key === "task") warnings.push('--pooler-config: "task" has no effect. Name it in a request to /pooling');
    else warnings.push(`--pooler-config: ${JSON.stringify(key)} has no effect`);
  }
  return { reads, activates, warnings };
}
