// Describes a KV cache in the words of vLLM's CacheConfig.

import type { CacheFacts } from "../../engine/protocol/settings.ts";

/**
 * The cache has no blocks. But an endpoint picker cuts prompts into blocks of this size and may match only a fixed
 * number of them, so a size of 1 would blind it to all but a prompt's start. This is vLLM's default.
 */
const BLOCK_TOKENS = 16;

export const cacheConfig = ({
  tokens,
  type,
  prefixCaching,
}: CacheFacts): Record<string, string | number | boolean> => ({
  block_size: BLOCK_TOKENS,
  cache_dtype: type,
  enable_prefix_caching: prefixCaching,
  num_gpu_blocks: Math.floor(tokens / BLOCK_TOKENS),
});
