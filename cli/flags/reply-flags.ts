// The flags that change which fields a reply has.

import type { Flags } from "./parser.ts";
import { oneOf } from "./readers.ts";

export const replyFlags = {
  "enable-prompt-tokens-details": { kind: "switch", help: "Report cached_tokens in usage" },
  "reasoning-field": {
    kind: "value",
    value: "NAME",
    read: oneOf("reasoning", "reasoning_content", "both"),
    help: "Where thoughts go: reasoning (default), reasoning_content or both",
  },
} as const satisfies Flags;
