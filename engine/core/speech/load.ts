// Loads a speech model, whole, onto the first GPU or the CPU.

import { SetupError } from "../../../common/setup-error.ts";
import { Model } from "../../../ffi/model.ts";
import { NativeError } from "../../../ffi/native-error.ts";
import { SpeechNetwork } from "../../../ffi/speech.ts";
import { Threads } from "../../../ffi/threads.ts";
import { tokenBytes } from "../../../ffi/tokenizer.ts";
import type { Speech } from "../../../models/metadata/speech.ts";
import { type EngineFacts, type EngineSettings, engineBytes } from "../../protocol/settings.ts";
import { sharedBytes } from "../model-loader/gpu-memory.ts";
import { describeMachine, inspectMachine, type Machine } from "../model-loader/machine.ts";
import { weightBytes, weightPaths } from "../model-loader/weights.ts";
import { FRAMES_PER_POSITION } from "./segments.ts";

export interface LoadedSpeech {
  readonly speech: Speech;
  readonly network: SpeechNetwork;
  readonly threads: Threads;
  readonly facts: EngineFacts;
  bytesOf(token: number): Uint8Array;
}

const mebibytes = (bytes: number): string => `${Math.ceil(bytes / 2 ** 20)} MiB`;

/** The caches of the sound and the text in F16, some twenty vectors for each position of a layer, and the alignment. */
function workBytes({ shape, alignmentHeads }: Speech): number {
  const { width, decoderLayers, soundPositions, textPositions } = shape;
  const caches = 4 * decoderLayers * (soundPositions + textPositions) * width;
  return caches + 4 * soundPositions * (20 * width + 2 * alignmentHeads.length * textPositions);
}

function checkRoom(settings: EngineSettings, speech: Speech, { gpus: [gpu], freeBytes }: Machine): void {
  const needed = weightBytes(settings) + workBytes(speech);
  const free = gpu?.freeBytes ?? freeBytes;
  if (needed <= free) return;
  const place = gpu ? "on the GPU" : "of memory";
  throw new SetupError(
    `${settings.path} needs ${mebibytes(needed)} ${place}, and ${mebibytes(free)} is free. ` +
      `Use --quantization q8_0${gpu ? ", --device cpu" : ""} or a smaller model.`,
  );
}

export function loadSpeech(settings: EngineSettings, speech: Speech, found = inspectMachine(settings)): LoadedSpeech {
  const machine = { ...found, gpus: found.gpus.slice(0, 1) };
  const [gpu] = machine.gpus;
  checkRoom(settings, speech, machine);
  const threads = new Threads(settings.threads ?? (gpu ? 1 : machine.cores));
  const [path = settings.path] = weightPaths(settings);
  try {
    const vocabulary = Model.loadVocabulary(path);
    const network = new SpeechNetwork(path, speech.shape, { gpu, threads, packs: machine.cpuKernels.packs });
    warmUp(network, speech, gpu !== undefined);
    const { fallback } = network;
    const warnings = fallback
      ? [`Warning: the GPU has no ${fallback} kernel for this model, so the CPU runs that`]
      : [];
    const facts = {
      contextLength: speech.shape.textPositions,
      seat: { gpus: machine.gpus.length, offload: 0 },
      hostBytes:
        engineBytes + sharedBytes(machine) + (gpu && !gpu.sharesMemory ? 0 : weightBytes(settings) + workBytes(speech)),
      notes: [...describeMachine(machine, threads.count), ...warnings],
    };
    return { speech, network, threads, facts, bytesOf: (token) => tokenBytes(vocabulary, token) };
  } catch (error) {
    throw error instanceof NativeError ? new NativeError(error.message.replaceAll(path, () => settings.path)) : error;
  }
}

/** Shows that the model runs. A GPU also takes its largest buffers now, before another model takes what is free. */
function warmUp(network: SpeechNetwork, { shape, tokens, alignmentHeads }: Speech, onGpu: boolean): void {
  const stages = network.encode(new Float32Array(shape.soundPositions * FRAMES_PER_POSITION * shape.bands));
  // On a CPU the whole encoder can take many seconds.
  Array.from(onGpu ? stages : stages.take(1));
  network.decode([tokens.start], 0);
  const longest = new Array<number>(shape.textPositions).fill(tokens.start);
  if (onGpu && alignmentHeads.length > 0) network.attention(longest, 0, alignmentHeads);
}
