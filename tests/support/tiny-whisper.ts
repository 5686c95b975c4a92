// Small Whisper checkpoints that need no download: one with random weights, and one that recites a script.

import { join } from "node:path";
import { convert, planConversion } from "../../models/convert/convert.ts";
import { describeGguf } from "../../models/gguf/describe.ts";
import { tensorMaker, tinyTokenizer } from "./tiny-checkpoint.ts";
import { writeJson } from "./tiny-pooling-models.ts";
import { writeSafetensors } from "./write-safetensors.ts";

const SPECIALS = [
  ...["endoftext", "startoftranscript", "en", "de", "ja", "translate", "transcribe"],
  ...["startoflm", "startofprev", "nospeech", "notimestamps"],
];

/** In each window. Numbers are times in seconds. No item may come twice, in either script. */
export const SCRIPTS = {
  transcribe: [0, " Guten", " Tag", ",", " Welt", ".", 0.4, 0.5, " Schön", "es", " Wetter", "!", 0.9],
  translate: [0.02, " Good", " day", " world", 0.8],
};

/** Sound that the engine takes for speech, as it would not a steady tone: a note that swells three times a second. */
export const voice = (time) =>
  0.4 * Math.sin(3 * Math.PI * time) ** 2 * Math.sin(2 * Math.PI * 440 * time) + hiss(time);
const hiss = (time) => 0.002 * ((Math.sin(time * 1e7) * 43_758.5453) % 1);

/**
 * With `scripts` it says the same of any sound, and takes that to be German. Otherwise its weights are random.
 * `generation` is laid over generation_config.json, or if null leaves that file out, which makes the model
 * English-only.
 */
export function writeTinyWhisper(folder, { scripts, config = {}, generation = {} } = {}) {
  const tokenizer = tinyTokenizer();
  const bytes = Object.keys(tokenizer.model.vocab).sort((a, b) => tokenizer.model.vocab[a] - tokenizer.model.vocab[b]);
  const spell = (piece) => Array.from(Buffer.from(piece), (byte) => bytes[byte]).join("");
  const pieces = Object.values(scripts ?? {}).flat();
  const spellings = [...new Set([...bytes, ...pieces.filter((piece) => typeof piece !== "number").map(spell)])];
  const special = (name) => spellings.length + SPECIALS.indexOf(name);
  const firstTime = spellings.length + SPECIALS.length;
  const full = {
    ...{ architectures: ["WhisperForConditionalGeneration"], model_type: "whisper", d_model: 64, num_mel_bins: 80 },
    ...{ encoder_layers: 2, encoder_attention_heads: 2, encoder_ffn_dim: 128, max_source_positions: 1500 },
    ...{ decoder_layers: 2, decoder_attention_heads: 2, decoder_ffn_dim: 96, max_target_positions: 64 },
    ...{ decoder_start_token_id: special("startoftranscript"), tie_word_embeddings: !scripts },
    ...Object.fromEntries(["bos", "eos", "pad"].map((name) => [`${name}_token_id`, special("endoftext")])),
    ...config,
  };
  full.vocab_size ??= firstTime + full.max_source_positions + 1;
  const times = Array.from({ length: full.max_source_positions + 1 }, (_, at) => (at / 50).toFixed(2));
  writeJson(folder, "config.json", full);
  writeJson(folder, "tokenizer.json", {
    ...tokenizer,
    added_tokens: [...SPECIALS, ...times].map((name, at) => ({
      ...{ id: spellings.length + at, content: `<|${name}|>`, special: at < SPECIALS.length },
    })),
    model: { ...tokenizer.model, vocab: Object.fromEntries(spellings.map((spelling, id) => [spelling, id])) },
  });
  if (generation !== null) {
    writeJson(folder, "generation_config.json", {
      ...{ is_multilingual: true, max_initial_timestamp_index: 50 },
      alignment_heads: [0, 1].map((head) => [full.decoder_layers - 1, head]),
      ...generation,
    });
  }
  const idOf = (item) =>
    typeof item === "number" ? firstTime + Math.round(50 * item) : spellings.indexOf(spell(item));
  const chains = Object.entries(scripts ?? {}).map(([task, script]) => [
    ...[special(task), ...script.map(idOf), special("endoftext")],
  ]);
  // An English-only model is told neither language nor task.
  const opening = [special("startoftranscript"), generation === null ? chains[0]?.[1] : special("de")];
  const tensors = weightsOf(full, Boolean(scripts));
  writeSafetensors(join(folder, "model.safetensors"), {
    ...tensors,
    ...(scripts && reciting(full, [opening, ...chains])),
  });
  return folder;
}

/** If it `recites`, the decoder's layers add nothing to a token's embedding. */
function weightsOf(config, recites) {
  const { matrix, around } = tensorMaker(11);
  const width = config.d_model;
  const dense = (name, rows, columns, gain) => ({
    [`${name}.weight`]: matrix([rows, columns], gain),
    ...(!name.endsWith("k_proj") && { [`${name}.bias`]: gain ? around(0, rows) : matrix([rows], 0) }),
  });
  const norm = (name) => ({ [`${name}.weight`]: around(1, width), [`${name}.bias`]: around(0, width) });
  const attention = (name, gain) => [
    ...["q", "k", "v"].map((part) => dense(`${name}.${part}_proj`, width, width, 1.5)),
    { ...dense(`${name}.out_proj`, width, width, gain), ...norm(`${name}_layer_norm`) },
  ];
  const side = (name, gain) =>
    Array.from({ length: config[`${name}_layers`] }, (_, index) => `model.${name}.layers.${index}`).flatMap((layer) => [
      ...attention(`${layer}.self_attn`, gain),
      ...(name === "decoder" ? attention(`${layer}.encoder_attn`, gain) : []),
      dense(`${layer}.fc1`, config[`${name}_ffn_dim`], width, 1),
      { ...dense(`${layer}.fc2`, width, config[`${name}_ffn_dim`], gain), ...norm(`${layer}.final_layer_norm`) },
      norm(`model.${name}.layer_norm`),
    ]);
  return Object.assign({}, ...side("encoder", 1), ...side("decoder", recites ? 0 : 1), {
    "model.encoder.conv1.weight": matrix([width, config.num_mel_bins, 3], 0.2),
    "model.encoder.conv1.bias": around(0, width),
    "model.encoder.conv2.weight": matrix([width, width, 3], 0.2),
    "model.encoder.conv2.bias": around(0, width),
    "model.encoder.embed_positions.weight": matrix([config.max_source_positions, width], 2),
    "model.decoder.embed_positions.weight": matrix([config.max_target_positions, width], recites ? 0 : 4),
    "model.decoder.embed_tokens.weight": matrix([config.vocab_size, width], 2),
    ...(!config.tie_word_embeddings && { "proj_out.weight": matrix([config.vocab_size, width], 2) }),
  });
}

/** Each token of a chain has an element of the embedding to itself, which the head turns into the next token. */
function reciting({ vocab_size: size, d_model: width }, chains) {
  const [words, head] = [new Float32Array(size * width), new Float32Array(size * width)];
  const links = chains.flatMap((chain) => chain.slice(1).map((next, at) => [chain[at], next]));
  for (const [element, [token, next]] of links.entries()) {
    words[token * width + element] = 1;
    head[next * width + element] = 4;
  }
  const tensor = (values) => ({ dtype: "F32", shape: [size, width], data: [new Uint8Array(values.buffer)] });
  return { "model.decoder.embed_tokens.weight": tensor(words), "proj_out.weight": tensor(head) };
}

/** Writes a checkpoint and its GGUF into `folder`, and gives the model. */
export async function convertTinyWhisper(folder, options) {
  const path = join(writeTinyWhisper(folder, options), "model.gguf");
  await convert(planConversion(folder, {}), ["model.safetensors"], path, () => {});
  return describeGguf(path).model;
}
