// Converts Whisper, for the graphs in ffi/native/speech/.

import { SetupError } from "../../../common/setup-error.ts";
import type { SpeechShape } from "../../../ffi/speech.ts";
import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";
import { describeSpeech } from "../../gguf/speech.ts";
import { SPEECH_KEYS } from "../../metadata/speech.ts";
import { completeGeneration } from "../speech/generation.ts";
import { convolutionMatrix, narrowed } from "../speech/matrices.ts";
import { asF32 } from "../tensors/floats.ts";
import { range, type Tensor } from "../tensors/tensor.ts";
import type { Weights } from "../weights/weights.ts";
import type { Architecture, Tensors } from "./architecture.ts";
import { requireSetting } from "./parts/decoder.ts";

export const whisper: Architecture = {
  title: "Whisper",
  classes: ["WhisperForConditionalGeneration"],
  // libllama reads the vocabulary and quantises, but only under a name that it knows. This is its encoder-decoder.
  ggufName: "t5",
  defaults: { num_mel_bins: 80, max_source_positions: 1500, max_target_positions: 448, tie_word_embeddings: true },
  describe(config) {
    requireSetting(config, "activation_function", "gelu");
    const shape = shapeOf(config);
    const layerCount = Math.max(shape.encoderLayers, shape.decoderLayers);
    const isTied = config.flag("tie_word_embeddings") === true;
    return {
      layerCount,
      metadata: {
        block_count: { u32: layerCount },
        context_length: { u32: shape.textPositions },
        embedding_length: { u32: shape.width },
        "attention.head_count": { u32: shape.heads },
        "attention.layer_norm_rms_epsilon": { f32: 0 },
        "attention.relative_buckets_count": { u32: 0 },
      },
      tensors: (weights) => mapTensors(weights, shape, isTied),
    };
  },
  speechMetadata(folder, config) {
    const [shape, generation] = [shapeOf(config), completeGeneration(folder, config)];
    const { tokens } = describeSpeech(shape, generation);
    if (tokens.noTimes + shape.soundPositions + 2 !== shape.vocabularySize) {
      throw new Unsupported("its vocabulary does not end with a token for each time, as Whisper's does");
    }
    return { [SPEECH_KEYS.shape]: JSON.stringify(shape), [SPEECH_KEYS.generation]: JSON.stringify(generation.json) };
  },
};

function shapeOf(config: JsonFields): SpeechShape {
  const [width, heads] = [config.size("d_model"), config.size("encoder_attention_heads")];
  requireSetting(config, "decoder_attention_heads", heads);
  if (width % heads !== 0) throw config.fault("d_model", `a multiple of its ${heads} heads`);
  return {
    bands: config.size("num_mel_bins"),
    width,
    heads,
    encoderLayers: config.size("encoder_layers"),
    decoderLayers: config.size("decoder_layers"),
    soundPositions: config.size("max_source_positions"),
    textPositions: config.size("max_target_positions"),
    vocabularySize: config.size("vocab_size"),
  };
}

function mapTensors(weights: Weights, shape: SpeechShape, isTied: boolean): Tensors {
  const { width, vocabularySize } = shape;
  const sized = (name: string, ...due: number[]): Tensor => {
    const tensor = weights.get(name);
    if (`${tensor.shape}` === `${due}`) return tensor;
    throw new SetupError(`The checkpoint's ${name} is [${tensor.shape}], but its config.json calls for [${due}].`);
  };
  // A tied checkpoint may hold a copy, which Transformers does not read either.
  if (isTied) weights.find("proj_out.weight");
  const first = sized("encoder.conv1.weight", width, shape.bands, 3);
  return Object.assign(
    {
      // libllama quantises only what is called a weight, and leaves position tables alone.
      "enc.conv1.kernel": convolutionMatrix(first, weights.get("encoder.conv1.bias")),
      "enc.conv2.kernel": convolutionMatrix(sized("encoder.conv2.weight", width, width, 3)),
      "enc.conv2.bias": weights.get("encoder.conv2.bias"),
      "enc.position_embd.weight": asF32(sized("encoder.embed_positions.weight", shape.soundPositions, width)),
      "dec.position_embd.weight": asF32(sized("decoder.embed_positions.weight", shape.textPositions, width)),
      "token_embd.weight": narrowed(sized("decoder.embed_tokens.weight", vocabularySize, width)),
      "output.weight": isTied ? undefined : narrowed(sized("proj_out.weight", vocabularySize, width)),
    },
    ...range(shape.encoderLayers).map((index) => block(`enc.blk.${index}`, weights.under(`encoder.layers.${index}`))),
    part("enc.output_norm", weights.under("encoder.layer_norm")),
    ...range(shape.decoderLayers).flatMap((index) => {
      const [name, layer] = [`dec.blk.${index}`, weights.under(`decoder.layers.${index}`)];
      return [block(name, layer), attention(`${name}.cross_attn`, layer, "encoder_attn")];
    }),
    part("dec.output_norm", weights.under("decoder.layer_norm")),
  );
}

/** A linear layer or a norm. */
function part(name: string, weights: Weights): Tensors {
  const weight = weights.get("weight");
  return {
    [`${name}.weight`]: weight.shape.length > 1 ? narrowed(weight) : weight,
    [`${name}.bias`]: weights.find("bias"),
  };
}

function attention(name: string, layer: Weights, stored: string): Tensors {
  return {
    ...part(`${name}_norm`, layer.under(`${stored}_layer_norm`)),
    ...part(`${name}_q`, layer.under(`${stored}.q_proj`)),
    ...part(`${name}_k`, layer.under(`${stored}.k_proj`)),
    ...part(`${name}_v`, layer.under(`${stored}.v_proj`)),
    ...part(`${name}_o`, layer.under(`${stored}.out_proj`)),
  };
}

function block(name: string, layer: Weights): Tensors {
  return {
    ...attention(`${name}.attn`, layer, "self_attn"),
    ...part(`${name}.ffn_norm`, layer.under("final_layer_norm")),
    ...part(`${name}.ffn_up`, layer.under("fc1")),
    ...part(`${name}.ffn_down`, layer.under("fc2")),
  };
}
