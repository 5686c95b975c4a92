// Other projects' chat templates and parser names. They are read where their packages unpack, and never committed.

import { spawnSync } from "node:child_process";
import { cpSync, existsSync, mkdirSync, readdirSync, readFileSync, renameSync, rmSync } from "node:fs";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { llamaSource } from "../../ffi/build/llama-cpp.ts";
import { python } from "./needs.ts";

const VLLM = "0.35.0";
const KEPT = ["examples", "vllm/tool_parsers/__init__.py", "vllm/reasoning/__init__.py"];
const vllm = fileURLToPath(new URL(`../../.build/vllm-source-${VLLM}`, import.meta.url));

/** Whether vLLM's source release is at hand. The first call with a Python downloads it. */
export function hasVllmSource() {
  if (existsSync(vllm) || !python) return existsSync(vllm);
  const draft = `${vllm}.${process.pid}`;
  mkdirSync(draft, { recursive: true });
  try {
    // pip unpacks the release and then fails for want of its build tools, which is far enough.
    const flags = ["--no-deps", "--no-binary", "vllm", "--no-build-isolation", "--no-clean", "--dest", draft];
    spawnSync(python, ["-m", "pip", "download", ...flags, `vllm==${VLLM}`], { env: { ...process.env, TMPDIR: draft } });
    const found = readdirSync(draft, { recursive: true }).find((path) => path.endsWith(`/${KEPT[1]}`));
    if (!found) return false;
    const source = join(draft, found.slice(0, -KEPT[1].length));
    for (const path of KEPT) cpSync(join(source, path), join(draft, "kept", path), { recursive: true });
    if (!existsSync(vllm)) renameSync(join(draft, "kept"), vllm);
    return true;
  } finally {
    rmSync(draft, { recursive: true, force: true });
  }
}

/** Each template of llama.cpp's collection and of vLLM's examples, by its file's name. */
export function publicTemplates() {
  const folders = [join(llamaSource(), "models/templates"), join(vllm, "examples")];
  return new Map(
    folders.flatMap((folder) =>
      readdirSync(folder)
        .filter((file) => file.endsWith(".jinja"))
        .map((file) => [file.slice(0, -".jinja".length), readFileSync(join(folder, file), "utf8")]),
    ),
  );
}

/** The names that vLLM registers in `tool_parsers` or `reasoning`. */
export function vllmParserNames(kind) {
  const source = readFileSync(join(vllm, "vllm", kind, "__init__.py"), "utf8");
  return [...source.matchAll(/^ {4}"([\w.-]+)": /gm)].map(([, name]) => name);
}
