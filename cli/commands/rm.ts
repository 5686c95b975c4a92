// `plumbline rm`: removes what Plumbline downloaded or converted.

import { SetupError } from "../../common/setup-error.ts";
import { explainDiskError } from "../../models/files/disk.ts";
import { formatBytes } from "../../models/files/progress.ts";
import { parseModelName } from "../../models/model-name.ts";
import { removeAbandoned } from "../../models/store/conversions.ts";
import { CUDA_LIBRARIES } from "../../models/store/cuda-libraries.ts";
import {
  listStored,
  orphanedProjectors,
  removeStored,
  type StoredItem,
  totalBytes,
} from "../../models/store/inventory.ts";
import { describeFlags, parseFlags, suggestion } from "../flags/parser.ts";
import { oneOf } from "../flags/readers.ts";
import type { Command } from "./command.ts";

const flags = {
  only: {
    kind: "value",
    value: "PART",
    read: oneOf("safetensors", "converted"),
    help: "safetensors: only the downloaded weights, which a converted model can do without. Or: converted",
  },
  "dry-run": { kind: "switch", help: "Say what would be removed" },
  help: { kind: "switch", short: "h", help: "Show this page" },
} as const;

const help = `Usage: plumbline rm MODEL... [flags]

Removes what Plumbline downloaded and converted for each model, named as in "plumbline list".
A repository's name covers all its QUANTs, and its mmproj goes with the last of them. Your own folders
and files are never touched, nor is anything that another program put in the Hugging Face cache.
The name ${CUDA_LIBRARIES} stands for what "plumbline fetch-cuda" fetched.

${describeFlags(flags)}`;

function itemsOf(typed: string, all: readonly StoredItem[]): StoredItem[] {
  const name = parseModelName(typed);
  const source = name.kind === "hub" ? name.repository : name.path;
  const isNamed = ({ model }: StoredItem): boolean =>
    name.quant === undefined
      ? model === source || (name.kind === "hub" && model.startsWith(`${source}:`))
      : model.startsWith(`${source}:`) && model.toUpperCase() === `${source}:${name.quant}`.toUpperCase();
  const found = all.filter(isNamed);
  if (found.length > 0) return found;
  const models = all.map(({ model }) => model);
  throw new SetupError(
    `Plumbline has downloaded or converted nothing for ${typed}.${suggestion(typed, models)} See plumbline list.`,
  );
}

function isPart(item: StoredItem, part: "safetensors" | "converted" | undefined): boolean {
  if (part !== "safetensors") return part === undefined || item.kind === part;
  return item.kind === "download" && item.links.some((link) => link.endsWith(".safetensors"));
}

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags(flags, words);
    if (values.help) return console.log(help);
    if (operands.length === 0) throw new SetupError("Name a model to remove. See plumbline list.");
    try {
      if (!values["dry-run"]) removeAbandoned();
      const all = listStored();
      // Every name is checked before anything is removed.
      const named = new Set(operands.flatMap((typed) => itemsOf(typed, all)));
      const parts = [...named].filter((item) => isPart(item, values.only));
      const chosen = [...new Set([...parts, ...orphanedProjectors(parts, all)])];
      if (!values["dry-run"]) removeStored(chosen);
      if (chosen.length === 0) console.log(`Nothing to remove with --only ${values.only}.`);
      for (const [what, items] of Map.groupBy(chosen, ({ model, kind }) => `${model} (${kind})`)) {
        console.log(`${values["dry-run"] ? "Would remove" : "Removed"} ${what}: ${formatBytes(totalBytes(items))}`);
      }
    } catch (error) {
      throw explainDiskError(error);
    }
  },
};
