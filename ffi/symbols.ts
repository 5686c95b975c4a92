// The one table of the native library's functions, and their types.

/** A native pointer. 0n is null. It is a plain value, so it can be sent to another thread of the process. */
export type Handle = bigint;

/** `u64` carries handles. `buffer` is the address of a typed array's contents, good for the length of the call. */
interface Values {
  bool: boolean;
  i32: number;
  f64: number;
  u64: bigint;
  buffer: ArrayBufferView;
  void: undefined;
}

export interface Signature {
  readonly parameters: readonly Exclude<keyof Values, "void">[];
  readonly result: Exclude<keyof Values, "buffer">;
}

function fn<const P extends Signature["parameters"], const R extends Signature["result"]>(
  parameters: P,
  result: R,
): { parameters: P; result: R } {
  return { parameters, result };
}

/** Every function of ./native. Both runtimes bind this one table. */
export const symbols = {
  pl_init: fn(["bool"], "void"),
  pl_error: fn(["buffer", "i32"], "i32"),
  pl_become_engine: fn([], "void"),
  pl_library_open: fn(["buffer"], "bool"),
  pl_backend_load_cpu: fn(["buffer", "buffer"], "bool"),
  pl_backend_load: fn(["buffer"], "bool"),
  pl_gpu_count: fn([], "i32"),
  pl_gpu: fn(["i32"], "u64"),
  pl_gpu_describe: fn(["u64", "buffer", "buffer", "i32"], "i32"),
  pl_cuda_kernels_open: fn(["buffer"], "bool"),
  pl_quantize: fn(["buffer", "buffer", "i32"], "bool"),

  pl_sets_supported: fn([], "i32"),
  pl_set_choose: fn(["i32"], "i32"),
  pl_kernel_count: fn([], "i32"),
  pl_kernel_name: fn(["i32", "buffer", "i32"], "i32"),
  pl_kernel_enable: fn(["i32", "bool"], "void"),
  pl_kernel_uses: fn(["i32"], "f64"),
  pl_kernel_test: fn(["i32"], "f64"),

  pl_model_load: fn(["buffer", "buffer", "i32", "buffer", "bool", "bool", "bool", "bool", "bool"], "u64"),
  pl_model_can_embed_on: fn(["u64", "u64"], "bool"),
  pl_model_allow_packing: fn(["u64"], "void"),
  pl_model_load_vocabulary: fn(["buffer"], "u64"),
  pl_model_free: fn(["u64"], "void"),
  pl_model_use_short_rope: fn(["u64"], "void"),
  pl_model_facts: fn(["u64", "buffer"], "void"),
  pl_model_metadata: fn(["u64", "buffer", "buffer", "i32"], "i32"),

  pl_adapters_expect: fn([], "void"),
  pl_adapter_new: fn(["u64"], "u64"),
  pl_adapter_declare: fn(["u64", "buffer", "i32", "i32"], "bool"),
  pl_adapter_allocate: fn(["u64"], "bool"),
  pl_adapter_fill: fn(["u64", "u64", "buffer", "buffer", "f64", "buffer", "f64"], "bool"),
  pl_adapter_free: fn(["u64"], "void"),
  pl_context_adapt: fn(["u64", "u64"], "bool"),

  pl_context_new: fn(["u64", "i32", "i32", "i32", "i32", "i32", "i32", "i32", "bool", "i32"], "u64"),
  pl_context_free: fn(["u64"], "void"),
  pl_context_use_threads: fn(["u64", "u64", "i32"], "void"),
  pl_context_rollback: fn(["u64"], "i32"),
  pl_context_bytes: fn(["u64", "u64", "bool"], "f64"),
  pl_context_keep_hidden: fn(["u64", "bool"], "void"),
  pl_hidden_rows: fn(["u64", "i32", "buffer", "buffer", "i32"], "bool"),
  pl_context_sampler: fn(["u64"], "u64"),
  pl_context_test_kernel: fn(["u64"], "f64"),
  pl_context_wait: fn(["u64"], "void"),
  pl_decode: fn(["u64", "i32", "buffer", "buffer", "buffer", "buffer"], "i32"),
  pl_decode_rows: fn(["u64", "i32", "buffer", "buffer", "buffer", "buffer", "buffer", "bool", "bool"], "i32"),
  pl_logits: fn(["u64", "i32"], "u64"),
  pl_slot_share: fn(["u64", "i32", "i32", "i32", "i32"], "void"),
  pl_slot_remove: fn(["u64", "i32", "i32", "i32"], "bool"),
  pl_snapshot_size: fn(["u64", "i32", "bool"], "f64"),
  pl_snapshot_take: fn(["u64", "i32", "bool", "f64"], "u64"),
  pl_snapshot_load: fn(["u64", "i32", "u64"], "bool"),
  pl_snapshot_free: fn(["u64"], "void"),

  pl_pooler_new: fn(["u64", "bool", "i32", "i32", "i32"], "u64"),
  pl_pooler_add_step: fn(["u64", "i32", "buffer", "f64"], "bool"),
  pl_pooler_context: fn(["u64"], "u64"),
  pl_pooler_width: fn(["u64"], "i32"),
  pl_pool: fn(["u64", "i32", "buffer", "buffer", "buffer", "buffer", "buffer", "buffer"], "bool"),

  pl_cutting_new: fn(["buffer", "i32", "buffer", "buffer", "i32"], "u64"),
  pl_cutting_is_over: fn(["u64"], "bool"),
  pl_cutting_copy: fn(["u64", "i32", "buffer", "i32"], "bool"),
  pl_cutting_free: fn(["u64"], "void"),
  pl_tower_new: fn(["buffer", "u64", "u64", "bool", "buffer"], "u64"),
  pl_tower_free: fn(["u64"], "void"),
  pl_tower_resize: fn(["u64", "i32"], "bool"),
  pl_tower_embed: fn(["u64", "i32", "i32", "buffer", "buffer", "i32", "i32", "buffer", "buffer"], "bool"),
  pl_tower_project: fn(["u64", "i32", "i32", "i32", "buffer"], "bool"),
  pl_tower_attend: fn(["u64", "i32", "i32", "i32", "bool", "buffer"], "bool"),
  pl_tower_merge: fn(["u64", "i32", "i32", "i32", "buffer", "i32"], "bool"),
  pl_tower_vector: fn(["u64", "buffer", "buffer", "i32"], "bool"),

  pl_threads_new: fn(["i32"], "u64"),
  pl_threads_pool: fn(["u64"], "u64"),

  pl_vocabulary_facts: fn(["u64", "buffer"], "void"),
  pl_vocabulary_attributes: fn(["u64", "buffer"], "void"),
  pl_token_bytes: fn(["u64", "i32", "buffer", "i32"], "i32"),
  pl_tokenizer_new: fn(["u64", "buffer", "i32"], "u64"),
  pl_tokenizer_free: fn(["u64", "u64"], "void"),
  pl_tokenize: fn(["u64", "buffer", "i32", "buffer", "i32"], "i32"),

  pl_matcher_compile: fn(["u64", "buffer", "bool"], "u64"),
  pl_matcher_wait: fn(["u64", "f64"], "i32"),
  pl_matcher_free: fn(["u64"], "void"),
  pl_matcher_clone: fn(["u64"], "u64"),
  pl_matcher_start_mask: fn(["u64"], "void"),
  pl_matcher_mask: fn(["u64", "buffer", "i32"], "u64"),
  pl_matcher_copy_mask: fn(["u64", "buffer"], "void"),
  pl_matcher_consume: fn(["u64", "i32"], "bool"),
  pl_matcher_validate: fn(["u64", "buffer", "i32"], "i32"),
  pl_matcher_forced: fn(["u64", "buffer", "i32"], "i32"),
  pl_matcher_accepting: fn(["u64"], "bool"),
  pl_matcher_stopped: fn(["u64"], "bool"),

  pl_sampler_new: fn(["i32", "buffer", "u64", "i32", "buffer", "i32"], "u64"),
  pl_sampler_free: fn(["u64"], "void"),
  pl_sampler_bias: fn(["u64", "i32", "f64"], "void"),
  pl_sampler_see: fn(["u64", "i32", "bool"], "void"),
  pl_logits_copy: fn(["u64", "buffer", "i32"], "void"),
  pl_sampler_hold: fn(["u64", "u64"], "u64"),
  pl_sample: fn(["u64", "buffer", "i32"], "bool"),
  pl_sample_start: fn(["u64", "buffer", "i32"], "bool"),
  pl_sample_finish: fn(["u64", "buffer", "i32"], "f64"),
  pl_address: fn(["buffer"], "u64"),

  pl_picture_measure: fn(["buffer", "i32", "buffer"], "bool"),
  pl_picture_check: fn(["buffer", "i32", "bool"], "bool"),
  pl_picture_tiles: fn(["buffer", "i32", "buffer", "buffer", "i32", "buffer"], "bool"),

  pl_mel_powers: fn(["buffer", "i32", "i32", "buffer"], "void"),
  pl_speech_load: fn(["buffer", "buffer", "u64", "u64", "bool"], "u64"),
  pl_speech_fallback: fn(["u64", "buffer", "i32"], "i32"),
  pl_speech_encode: fn(["u64", "i32", "buffer"], "bool"),
  pl_speech_decode: fn(["u64", "buffer", "i32", "i32", "buffer", "i32", "buffer"], "bool"),
} as const satisfies Record<string, Signature>;

type Arguments<P extends Signature["parameters"]> = { -readonly [I in keyof P]: Values[P[I]] };

export type Library = {
  readonly [Name in keyof typeof symbols]: (
    ...args: Arguments<(typeof symbols)[Name]["parameters"]>
  ) => Values[(typeof symbols)[Name]["result"]];
};
