// Pools a model otherwise than it declares: a language model as an embedder, or another kind of pooling.
// That is settled at each start, and needs no other conversion.

import { join } from "node:path";
import { SetupError } from "../common/setup-error.ts";
import type { Reading } from "../ffi/pooler.ts";
import { readConfig } from "./checkpoint/config.ts";
import { readModules, readPoolingMode, withDeclared } from "./checkpoint/modules.ts";
import { describeGguf } from "./gguf/describe.ts";
import { readPooling } from "./gguf/pooling.ts";
import type { ModelFile } from "./metadata/model-file.ts";
import type { Pooling } from "./metadata/pooling.ts";
import type { PrepareOptions, Source, WantedPooling } from "./source.ts";

/** The GGUF architectures whose final states were compared with Transformers'. */
const EMBEDDING_DECODERS = ["llama", "qwen2", "qwen3"];

/** As in vLLM: what sentence-transformers' files declare, or else the last token's state, normalised. */
function declaredBy(source: Source, { overrides }: PrepareOptions): Omit<WantedPooling, "embeds"> {
  if (source.kind === "gguf") return {};
  const modules = readModules(source.folder);
  const other = modules.find(({ kind }) => !["Transformer", "Pooling", "Normalize"].includes(kind));
  if (other) throw cannotEmbed(source, `its modules.json has a ${other.kind} module`);
  const config = readConfig(source.folder, overrides);
  if (config.get("is_causal") === false || config.get("use_bidirectional_attention") === true) {
    throw cannotEmbed(source, "it attends in both directions, and the engine's decoders do not");
  }
  const pooling = modules.find(({ kind }) => kind === "Pooling");
  if (!pooling) return {};
  const reads = readPoolingMode(join(source.folder, pooling.path, "config.json"));
  return { reads, activates: modules.some(({ kind }) => kind === "Normalize") };
}

function cannotEmbed({ name }: Source, why: string): SetupError {
  return new SetupError(
    `${name} cannot be made an embedder: ${why}. Serve one of the embedders in docs/embeddings.md.`,
  );
}

function asEmbedder(path: string, source: Source, wanted: PrepareOptions, asked: WantedPooling): Pooling {
  const header = describeGguf(path);
  const architecture = String(header.metadata.get("general.architecture"));
  if (!EMBEDDING_DECODERS.includes(architecture)) {
    throw cannotEmbed(source, `its architecture is ${architecture}, and not Llama, Mistral, Qwen2 or Qwen3`);
  }
  const declared = declaredBy(source, wanted);
  const reads = asked.reads ?? declared.reads ?? "last";
  const pooling = { ...(readPooling(path, header, reads) as Pooling), activates: declared.activates ?? true };
  return source.kind === "gguf" ? pooling : withDeclared(pooling, source.folder, wanted.overrides);
}

function readingAs(reads: Reading | undefined, pooling: Pooling, path: string, { name }: Source): Pooling {
  if (reads === undefined || reads === pooling.reads) return pooling;
  if (pooling.classes) {
    throw new SetupError(
      `--pooler-config asks for ${reads} pooling, and the classifier of ${name} was trained on ${pooling.reads}. Leave that key out.`,
    );
  }
  return {
    ...(readPooling(path, describeGguf(path), reads) as Pooling),
    prefixes: pooling.prefixes,
    activates: pooling.activates,
  };
}

/** A classifier that declares no activation has none to turn on. */
function activating(activates: boolean | undefined, pooling: Pooling): Pooling {
  const { classes } = pooling;
  if (activates === undefined || (classes && activates)) return pooling;
  return { ...pooling, activates, classes: classes && { ...classes, squash: "none" } };
}

export function withWantedPooling(model: ModelFile, source: Source, wanted: PrepareOptions): ModelFile {
  const { pooling: asked } = wanted;
  if (!asked || model.speech || !(model.pooling || asked.embeds)) return model;
  const own = model.pooling ?? asEmbedder(model.path, source, wanted, asked);
  const pooling = activating(asked.activates, readingAs(asked.reads, own, model.path, source));
  return { ...model, pooling, vision: undefined };
}
