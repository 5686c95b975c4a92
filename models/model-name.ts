// Parses MODEL: a hub repository or a path, with an optional `:QUANT`.

import { existsSync, realpathSync } from "node:fs";
import { basename, dirname, join, resolve } from "node:path";
import { SetupError } from "../common/setup-error.ts";
import { expandHome } from "./files/disk.ts";

/** What MODEL stands for. `quant` is the part after a colon, which picks among GGUF files. */
export type ModelName =
  | { readonly kind: "local"; readonly path: string; readonly quant?: string }
  | { readonly kind: "hub"; readonly repository: string; readonly quant?: string };

const REPOSITORY = /^(?!.*(--|\.\.))(\w[\w.-]*\/)?\w[\w.-]*$/;
const HUB_PAGE = /^(https?:\/\/)?(huggingface\.co|hf\.co)\//;

/** As in vLLM, a path that exists wins over a repository of the same name. */
export function parseModelName(typed: string): ModelName {
  const name = expandHome(typed.trim());
  if (existsSync(name)) return { kind: "local", path: canonical(name) };
  const [, source = "", quant] = /^(.*?)(?::([^:]+))?$/s.exec(name.replace(HUB_PAGE, "")) ?? [];
  if (existsSync(source)) return { kind: "local", path: canonical(source), quant };
  if (/^[./]|\.gguf$/i.test(source)) return { kind: "local", path: resolve(source), quant };
  const repository = source.replace(/\/$/, "");
  if (REPOSITORY.test(repository)) return { kind: "hub", repository, quant };
  throw new SetupError(
    `${JSON.stringify(typed)} is not a path that exists, nor a model's name. ` +
      "Give OWNER/MODEL, OWNER/MODEL:QUANT, a folder or a .gguf file.",
  );
}

export function revisionOf(typed: string | undefined, flag = "--revision"): string {
  const revision = typed?.trim() || "main";
  if (/^\w[^\s\\]*$/.test(revision) && !revision.includes("..")) return revision;
  throw new SetupError(`${flag} is ${JSON.stringify(revision)}, and must be a branch, a tag or a commit.`);
}

/** One spelling for each place. The last link is kept, since in the Hugging Face cache it carries the file's name. */
function canonical(path: string): string {
  return join(realpathSync(dirname(resolve(path))), basename(resolve(path)));
}
