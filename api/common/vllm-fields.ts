// vLLM's fields for machinery that this server lacks, which dialects share. Each is ignored, and named in a header.

import { ignored } from "./fields.ts";

export const watermarking = ignored("There is no watermark.", false);
export const vllm_xargs = ignored("There are no plugins.");
export const transferParams = ignored("Encoding, prefill and decode run in one process.");
export const mm_payload = ignored("A rendered prompt has only its token ids.", "tensors", "none");
export const return_token_offsets = ignored("A rendered prompt has only its token ids.", false);
