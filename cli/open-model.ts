import { SetupError } from "../engine/errors.ts";
import type { Model } from "../engine/model.ts";
import type { ModelFile } from "../engine/models/model-file.ts";
import { resolveModel } from "../engine/models/resolve-model.ts";
import type { EngineSettings } from "../engine/runner/protocol.ts";
import { Supervisor } from "../engine/runner/supervisor.ts";
import type { Values } from "./flags.ts";
import { log } from "./log.ts";
import { chatFlags, ignoredFlags, type modelFlags } from "./model-flags.ts";

type ModelValues = Values<typeof modelFlags>;

const cacheTypes = {
  auto: "f16",
  f16: "f16",
  float16: "f16",
  bf16: "bf16",
  bfloat16: "bf16",
  f32: "f32",
  fp8: "q8_0",
  fp8_e4m3: "q8_0",
  fp8_e5m2: "q8_0",
  q8_0: "q8_0",
  q4_0: "q4_0",
} as const;

function engineSettings({ path, pooling }: ModelFile, values: ModelValues): EngineSettings {
  const swapSpace = values["swap-space"];
  return {
    path,
    pooling,
    device: values.device ?? "auto",
    gpus: values["tensor-parallel-size"] ?? 1,
    gpuMemoryShare: values["gpu-memory-utilization"],
    threads: values.threads,
    contextLength: values["max-model-len"],
    cacheTokens: values["kv-cache-tokens"],
    cacheType: cacheTypes[values["kv-cache-dtype"] ?? "auto"],
    hostCacheBytes: swapSpace === undefined ? undefined : swapSpace * 2 ** 30,
    sequences: values["max-num-seqs"],
    batchTokens: values["max-num-batched-tokens"],
    prefixCaching: values["enable-prefix-caching"] ?? true,
    speculation: values["speculative-config"]?.speculation,
  };
}

function modelName(operands: readonly string[], values: ModelValues): string {
  const [name, ...others] = [...operands, ...(values.model === undefined ? [] : [values.model])];
  if (name === undefined) throw new SetupError("Name a model, such as Qwen/Qwen3-0.6B, before the flags. See --help.");
  if (others.length > 0) throw new SetupError(`Expected one model, but got ${[name, ...others].join(" and ")}.`);
  return name.trim();
}

function warnings(values: ModelValues): string[] {
  const ignored = Object.keys(values).filter((name) => name in ignoredFlags);
  if (values["enable-auto-tool-choice"] === false) ignored.push("no-enable-auto-tool-choice");
  return [...ignored.map((name) => `--${name} has no effect`), ...(values["speculative-config"]?.warnings ?? [])];
}

/** The flags that mean nothing to a model that embeds or reranks. */
function idleFlags({ pooling }: ModelFile): string[] {
  if (!pooling) return [];
  return [
    ...Object.keys(chatFlags).filter((flag) => flag !== "chat-template" || pooling.mode !== "rank"),
    ...["kv-cache-dtype", "enable-prefix-caching", "swap-space", "speculative-config"],
    ...(pooling.streams ? [] : ["kv-cache-tokens", "gpu-memory-utilization"]),
  ];
}

/** Fetches and loads the model that a command line names. */
export async function openModel(operands: readonly string[], values: ModelValues): Promise<Model> {
  const name = modelName(operands, values);
  for (const warning of warnings(values)) log(`Warning: ${warning}`);
  const { revision, quantization, "hf-overrides": hfOverrides } = values;
  const file = await resolveModel(name, { revision, quantization, hfOverrides, log });
  for (const flag of idleFlags(file)) if (flag in values) log(`Warning: --${flag} has no effect on this model`);
  const runner = new Supervisor(engineSettings(file, values), { markers: () => vocabulary.markers, log });

  // The rest is loaded only now, so that it overlaps with the engine's own start.
  const [{ createModel }, { isMarkerSpelling }, { openVocabulary }] = await Promise.all([
    import("../engine/model.ts"),
    import("../engine/chat/chat-format.ts"),
    import("../engine/text/gguf-vocabulary.ts"),
    import("../api/app.ts"),
  ]);
  const chatTemplate = values["chat-template"] ?? file.chatTemplate;
  const vocabulary = openVocabulary(file.path, (spelling) => isMarkerSpelling(spelling, chatTemplate));
  for (const note of (await runner.start()).notes) log(note);
  const names = values["served-model-name"] ?? [name];
  const { pooling } = file;
  if (pooling) {
    const { createPoolingModel } = await import("../engine/pooling/pooling-model.ts");
    return createPoolingModel({ names, file, pooling, vocabulary, runner, template: values["chat-template"], log });
  }
  return createModel({
    names,
    file,
    chatTemplate,
    vocabulary,
    runner,
    chat: {
      reasoningParser: values["reasoning-parser"],
      toolCallParser: values["tool-call-parser"],
      defaultTemplateArguments: values["default-chat-template-kwargs"] ?? {},
      toolStrictLevel: values["tool-strict-level"] ?? "auto",
    },
  });
}
