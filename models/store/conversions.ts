// The store of converted models. tests/compatibility holds its layout under PLUMBLINE_CACHE:
// models/NAME-KEY/model.gguf and about.json, where KEY is a hash of the recipe and the converter's version.
// The folder is filled as NAME-KEY.partial-RANDOM under NAME-KEY.lock, and renamed once it is whole.

import { createHash } from "node:crypto";
import { mkdirSync, mkdtempSync, renameSync, rmSync, statSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import type { JsonObject } from "../../common/json.ts";
import { cacheFolder } from "../../ffi/cache-folder.ts";
import { namesIn, sizeOf } from "../files/disk.ts";
import { readText } from "../files/json-fields.ts";
import { isHeld, lock } from "../files/lock.ts";
import type { Log } from "../files/progress.ts";
import { towerPath } from "./tower.ts";

/** Raising this makes every model convert anew, and its safetensors may be gone. CONTRIBUTING.md has the rule. */
export const CONVERTER_VERSION = 1;
/** The version of the layout above and of about.json's fields. */
const CACHE_FORMAT = 1;

/** Everything that decides a converted model's bytes. */
export interface Recipe {
  /** A hub repository, `repository:QUANT`, or an absolute path. */
  readonly source: string;
  /** The hub's commit, or a fingerprint of local files. */
  readonly revision: string;
  readonly overrides: JsonObject;
  readonly quantization: string | null;
  /** Set if the checkpoint's MTP head is kept. */
  readonly head?: true;
  /** A hash of the tokenizer's files, if they are not the checkpoint's own. */
  readonly tokenizer?: string;
}

/** What the conversion found out, stored so that later starts can log it. */
export interface Findings {
  readonly notes: readonly string[];
  /** The checkpoint's own quantisation method. */
  readonly method: string | null;
  /** Whether it embeds or reranks. The GGUF's header says how, and other models start without reading that. */
  readonly pools?: boolean;
  /** Likewise, whether it turns speech into text. */
  readonly hears?: boolean;
  /** Whether its FP8 weights were kept small. 0.1.0 widened them to BF16, under the same key. */
  readonly roundsFp8?: boolean;
}

export interface Conversion extends Recipe, Findings {
  readonly converter: number;
  readonly bytes: number;
  readonly folder: string;
  readonly path: string;
}

export function conversionsFolder(): string {
  return join(cacheFolder(), "models");
}

function folderFor({ source, revision, overrides, quantization, head, tokenizer }: Recipe): string {
  const recipe = JSON.stringify([
    CONVERTER_VERSION,
    source,
    revision,
    overrides,
    quantization,
    ...(head ? ["head"] : []),
    ...(tokenizer ? [{ tokenizer }] : []),
  ]);
  const key = createHash("sha256").update(recipe).digest("hex").slice(0, 16);
  const name = basename(source).replace(/[^\w.-]/g, "_");
  return join(conversionsFolder(), `${name.slice(0, 80)}-${key}`);
}

/** Changes whenever one of the files does. */
export function fingerprint(paths: readonly string[]): string {
  const stats = paths.map((path) => statSync(path, { throwIfNoEntry: false }));
  const marks = stats.map((stat) => stat && [stat.size, Math.floor(stat.mtimeMs)]);
  return createHash("sha256").update(JSON.stringify(marks)).digest("hex").slice(0, 40);
}

function readConversion(folder: string): Conversion | undefined {
  try {
    const { format, ...about } = JSON.parse(readText(join(folder, "about.json")));
    return format === CACHE_FORMAT ? { ...about, folder, path: join(folder, "model.gguf") } : undefined;
  } catch {
    return undefined; // Absent or damaged: either way it is made again.
  }
}

export function findConversion(recipe: Recipe): Conversion | undefined {
  const found = readConversion(folderFor(recipe));
  return found && sizeOf(found.path) === found.bytes ? found : undefined;
}

export function listConversions(): Conversion[] {
  const names = namesIn(conversionsFolder()).filter((name) => /-[0-9a-f]{16}$/.test(name));
  return names.flatMap((name) => readConversion(join(conversionsFolder(), name)) ?? []);
}

/** Has `make` write the recipe's model, unless another process gets there first. `abandon` clears up. */
export async function storeConversion(
  recipe: Recipe,
  log: Log,
  make: (target: string, abandon: () => void) => Promise<Findings>,
): Promise<Conversion> {
  const folder = folderFor(recipe);
  using draft = await openDraft(folder, recipe.source, log);
  const theirs = findConversion(recipe);
  if (theirs) return theirs;
  removeOutdated(recipe);
  // One level down, since a temporary folder is private to its user and the result should not be.
  const filled = join(draft.folder, "model");
  mkdirSync(filled);
  const findings = await make(join(filled, "model.gguf"), draft[Symbol.dispose]);
  const { size } = statSync(join(filled, "model.gguf"));
  const about = { format: CACHE_FORMAT, converter: CONVERTER_VERSION, ...recipe, ...findings, bytes: size };
  writeFileSync(join(filled, "about.json"), `${JSON.stringify(about, null, 2)}\n`);
  rmSync(folder, { recursive: true, force: true });
  renameSync(filled, folder);
  return { ...about, folder, path: join(folder, "model.gguf") };
}

/** Has `make` write a conversion's vision tower, unless `isCurrent` finds that another process got there first. */
export async function storeTower(
  conversion: Conversion,
  log: Log,
  isCurrent: (conversion: Conversion) => boolean,
  make: (target: string, abandon: () => void) => Promise<void>,
): Promise<void> {
  using draft = await openDraft(conversion.folder, conversion.source, log);
  if (isCurrent(conversion)) return;
  await make(towerPath(draft.folder), draft[Symbol.dispose]);
  renameSync(towerPath(draft.folder), towerPath(conversion.folder));
}

/** Takes a conversion's lock, and gives a folder to work in. Disposing of it removes both. */
async function openDraft(target: string, source: string, log: Log): Promise<{ folder: string } & Disposable> {
  removeAbandoned();
  const held = await lock(`${target}.lock`, () => log(`Waiting for another process to convert ${source}`));
  try {
    const folder = mkdtempSync(`${target}.partial-`);
    return {
      folder,
      [Symbol.dispose]() {
        using _held = held;
        rmSync(folder, { recursive: true, force: true });
      },
    };
  } catch (error) {
    held[Symbol.dispose]();
    throw error;
  }
}

/** Clears away what killed processes left behind. */
export function removeAbandoned(): void {
  for (const name of namesIn(conversionsFolder())) {
    const owner = /^(.+-[0-9a-f]{16})\.(lock|partial-\w+)$/.exec(name)?.[1];
    if (!owner || isHeld(join(conversionsFolder(), `${owner}.lock`)) || name.endsWith(".lock")) continue;
    rmSync(join(conversionsFolder(), name), { recursive: true, force: true });
  }
}

/** No start can choose these again: an older converter made them, or their local files have changed since. */
function removeOutdated(recipe: Recipe): void {
  for (const { source, revision, converter, folder } of listConversions()) {
    const isOutdated = converter < CONVERTER_VERSION || (source.startsWith("/") && revision !== recipe.revision);
    if (source === recipe.source && isOutdated) rmSync(folder, { recursive: true, force: true });
  }
}
