import { type GgufTensor, writeGguf } from "../../models/gguf/write.ts";
import { seededIntegers } from "../random.ts";

export interface Shape {
  readonly name: string;
  readonly layers: number;
  readonly width: number;
  readonly feedForward: number;
  readonly heads: number;
  readonly keyHeads: number;
}

/** The first two are Qwen3's published shapes. The last is for rehearsing on a CPU. */
export const shapes: readonly Shape[] = [
  { name: "0.6B", layers: 28, width: 1024, feedForward: 3072, heads: 16, keyHeads: 8 },
  { name: "8B", layers: 36, width: 4096, feedForward: 12_288, heads: 32, keyHeads: 8 },
  { name: "tiny", layers: 2, width: 64, feedForward: 128, heads: 2, keyHeads: 1 },
];

export const vocabularySize = 151_936;
/** The tokens before this one are single bytes, which are not all valid text. */
export const firstWord = 256;
const headSize = 128;
/** A Q8_0 block: a half-precision scale, and 32 signed bytes. */
const blockBytes = 34;
const poolBlocks = 1 << 20;

function vocabulary(): string[] {
  let hidden = 0;
  const isVisible = (byte: number): boolean => byte > 32 && byte !== 173 && (byte < 127 || byte > 160);
  const bytes = Array.from({ length: firstWord }, (_, byte) =>
    String.fromCharCode(isVisible(byte) ? byte : 256 + hidden++),
  );
  const words = Array.from({ length: vocabularySize - firstWord - 1 }, (_, index) => `Ġ${index.toString(36)}`);
  return [...bytes, ...words, "<|endoftext|>"];
}

/** Random blocks whose values have a variance of 1 / `columns`, so that a matrix keeps the size of its input. */
function blockPool(columns: number): Uint8Array {
  const between = seededIntegers(columns);
  const pool = new Int8Array(poolBlocks * blockBytes);
  const scale = new Int8Array(Float16Array.of(1 / 73.6 / Math.sqrt(columns)).buffer);
  for (let at = 0; at < pool.length; at++) pool[at] = scale[at % blockBytes] ?? between(-127, 127);
  return new Uint8Array(pool.buffer);
}

/**
 * Writes a Qwen3 model in Q8_0 with random weights. Its output matrix is its own even where Qwen3 ties it to the
 * embedding: a tied random model repeats its last token for ever, which would flatter speculation.
 */
export async function writeRandomModel(path: string, shape: Shape): Promise<void> {
  const { layers, width, feedForward, heads, keyHeads } = shape;
  const between = seededIntegers(7);
  const pools = new Map([width, feedForward, heads * headSize].map((columns) => [columns, blockPool(columns)]));
  const matrix = (name: string, rows: number, columns: number, zeroRows = 0): GgufTensor => ({
    name: `${name}.weight`,
    type: "Q8_0",
    shape: [rows, columns],
    *chunks() {
      yield new Uint8Array(((zeroRows * columns) / 32) * blockBytes);
      for (let left = ((rows - zeroRows) * columns) / 32; left > 0; left -= poolBlocks / 2) {
        const start = between(0, poolBlocks / 2) * blockBytes;
        yield pools.get(columns)?.subarray(start, start + Math.min(left, poolBlocks / 2) * blockBytes) ??
          new Uint8Array();
      }
    },
  });
  const norm = (name: string, size: number): GgufTensor => ({
    name: `${name}.weight`,
    type: "F32",
    shape: [size],
    chunks: () => [new Float32Array(size).fill(1)],
  });
  const layer = (block: string): GgufTensor[] => [
    norm(`${block}.attn_norm`, width),
    norm(`${block}.attn_q_norm`, headSize),
    norm(`${block}.attn_k_norm`, headSize),
    norm(`${block}.ffn_norm`, width),
    matrix(`${block}.attn_q`, heads * headSize, width),
    matrix(`${block}.attn_k`, keyHeads * headSize, width),
    matrix(`${block}.attn_v`, keyHeads * headSize, width),
    matrix(`${block}.attn_output`, width, heads * headSize),
    matrix(`${block}.ffn_gate`, feedForward, width),
    matrix(`${block}.ffn_up`, feedForward, width),
    matrix(`${block}.ffn_down`, width, feedForward),
  ];
  const sizes = {
    context_length: 40_960,
    embedding_length: width,
    block_count: layers,
    feed_forward_length: feedForward,
    "attention.head_count": heads,
    "attention.head_count_kv": keyHeads,
    "attention.key_length": headSize,
    "attention.value_length": headSize,
  };
  const metadata = {
    "general.architecture": "qwen3",
    ...Object.fromEntries(Object.entries(sizes).map(([key, u32]) => [`qwen3.${key}`, { u32 }])),
    "qwen3.attention.layer_norm_rms_epsilon": { f32: 1e-6 },
    "qwen3.rope.freq_base": { f32: 1e6 },
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "qwen2",
    "tokenizer.ggml.tokens": vocabulary(),
    "tokenizer.ggml.token_type": new Int32Array(vocabularySize).fill(1).fill(3, -1),
    "tokenizer.ggml.merges": ["Ġ a"],
    "tokenizer.ggml.eos_token_id": { u32: vocabularySize - 1 },
    "tokenizer.ggml.add_bos_token": false,
  };
  await writeGguf(path, metadata, [
    matrix("token_embd", vocabularySize, width),
    norm("output_norm", width),
    // The single bytes get a logit of 0, far below the likeliest, so that every reply is valid text.
    matrix("output", vocabularySize, width, firstWord),
    ...Array.from({ length: layers }, (_, index) => layer(`blk.${index}`)).flat(),
  ]);
}
