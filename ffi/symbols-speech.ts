// Functions of the native library, to be folded into symbols.ts.

import { fn } from "./signature.ts";

export const speechSymbols = {
  pl_mel_powers: fn(["buffer", "i32", "i32", "buffer"], "void"),
  pl_speech_load: fn(["buffer", "buffer", "u64", "u64", "bool"], "u64"),
  pl_speech_fallback: fn(["u64", "buffer", "i32"], "i32"),
  pl_speech_encode: fn(["u64", "i32", "buffer"], "bool"),
  pl_speech_decode: fn(["u64", "buffer", "i32", "i32", "buffer", "i32", "buffer"], "bool"),
} as const;
