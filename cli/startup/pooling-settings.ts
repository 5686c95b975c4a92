// Turns `--runner`, `--convert` and `--pooler-config` into what is asked of a model, and checks what came of it.

import { SetupError } from "../../common/setup-error.ts";
import type { ModelFile } from "../../models/metadata/model-file.ts";
import type { WantedPooling } from "../../models/source.ts";
import type { ModelValues } from "./model-plan.ts";

/** As in vLLM, the pooling runner makes an embedder of a language model unless `--convert` says otherwise. */
export function wantedPooling({ runner, convert = "auto", "pooler-config": config }: ModelValues): WantedPooling {
  const embeds = runner !== "generate" && (convert === "embed" || (runner === "pooling" && convert === "auto"));
  return { embeds, reads: config?.reads, activates: config?.activates };
}

function natureOf({ pooling, speech }: ModelFile): string {
  if (pooling) return pooling.classes ? "reranks or classifies" : "embeds";
  return `${speech ? "transcribes" : "generates text"} and declares no pooling`;
}

export function checkRole(source: string, file: ModelFile, { runner, convert }: ModelValues): void {
  const { pooling } = file;
  const unsuited = (flag: string, advice = "Leave it out."): SetupError =>
    new SetupError(`${flag} does not suit ${source}, which ${natureOf(file)}. ${advice}`);
  if (convert === "classify" && !pooling?.classes) {
    throw unsuited(
      "--convert classify",
      "Serve a classifier. For Qwen3-Reranker, give the --hf-overrides in docs/embeddings.md.",
    );
  }
  if (convert === "embed" && (!pooling || pooling.classes)) throw unsuited("--convert embed");
  if (runner === (pooling ? "generate" : "pooling")) throw unsuited(`--runner ${runner}`);
}
