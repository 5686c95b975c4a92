// Decides whether an admin may load a model, by the operator's lists of folders and hub owners.

import { realpathSync } from "node:fs";
import { isAbsolute, join, resolve, sep } from "node:path";
import { OrderRefused } from "../../engine/frontend/catalogue.ts";
import { type ModelName, parseModelName } from "../../models/model-name.ts";

export interface AllowedSources {
  /** With no link left in them. */
  readonly folders: readonly string[];
  /** In lower case. */
  readonly owners: readonly string[];
}

function attempt<T>(work: () => T): T | undefined {
  try {
    return work();
  } catch {
    return undefined;
  }
}

const spelled = (place: string, { quant }: ModelName): string => (quant === undefined ? place : `${place}:${quant}`);

/**
 * The name to load it by. A relative path is looked for in the folders, and never in the working directory. The refusal
 * is the same whether or not a path exists, so that it tells nothing about the rest of the disk.
 */
export function allowedSource(typed: string, { folders, owners }: AllowedSources): string {
  for (const folder of folders) {
    const name = attempt(() => parseModelName(resolve(folder, typed)));
    if (name?.kind !== "local") continue;
    const real = attempt(() => realpathSync(name.path));
    if (real !== undefined && folders.some((each) => join(real, sep).startsWith(join(each, sep)))) {
      return spelled(name.path, name);
    }
  }
  const name = isAbsolute(typed) ? undefined : attempt(() => parseModelName(typed));
  if (name?.kind === "hub" && owners.some((owner) => name.repository.toLowerCase().startsWith(`${owner}/`))) {
    return typed;
  }
  const listed = (list: readonly string[]): string => list.join(", ") || "none";
  throw new OrderRefused(
    "model_not_allowed",
    `${JSON.stringify(typed)} is not a model that this server may load. It must be under one of ` +
      `--allowed-model-folders (${listed(folders)}), with no link that leads out of them, or belong to one of ` +
      `--allowed-model-owners (${listed(owners)}).`,
  );
}
