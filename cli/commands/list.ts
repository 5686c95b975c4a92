// `plumbline list`: shows the downloaded and converted models, and their sizes.

import { SetupError } from "../../common/setup-error.ts";
import { formatBytes } from "../../models/files/progress.ts";
import { isCommit } from "../../models/hub/snapshot.ts";
import { CUDA_LIBRARIES } from "../../models/store/cuda-libraries.ts";
import {
  type Converted,
  hasCachedWeights,
  listStored,
  type StoredItem,
  totalBytes,
} from "../../models/store/inventory.ts";
import { describeFlags, parseFlags } from "../flags/parser.ts";
import { log } from "../log.ts";
import type { Command } from "./command.ts";

const flags = { help: { kind: "switch", short: "h", help: "Show this page" } } as const;

const help = `Usage: plumbline list

Lists the models that Plumbline has downloaded or converted, and the disk space that each takes.
What "plumbline fetch-cuda" fetched is listed as ${CUDA_LIBRARIES}.

${describeFlags(flags)}`;

function describeCopy({ bytes, source, revision, quantization, overrides, head }: Converted): string {
  const commit = !source.startsWith("/") && isCommit(revision.slice(0, 40)) && revision.slice(0, 7);
  const traits = [commit, quantization, head && "mtp", Object.keys(overrides).length > 0 && "--hf-overrides"].filter(
    Boolean,
  );
  return formatBytes(bytes) + (traits.length > 0 ? ` (${traits.join(" ")})` : "");
}

function row(model: string, items: readonly StoredItem[]): string[] {
  const libraries = items.filter((each) => each.kind === "libraries");
  if (libraries.length > 0) {
    return [
      model,
      formatBytes(totalBytes(libraries)) + (libraries.some((each) => each.isWhole) ? "" : " (unfinished)"),
      "-",
    ];
  }
  const downloads = items.filter((each) => each.kind === "download");
  const copies = items.filter((each) => each.kind === "converted").map(describeCopy);
  // A checkpoint that is refused leaves the small files by which that was found out.
  const isBare = copies.length === 0 && downloads[0]?.repository === model && !hasCachedWeights(model);
  const state = downloads.some(({ links }) => links.length === 0) ? " (unfinished)" : isBare ? " (no weights)" : "";
  return [model, downloads.length > 0 ? formatBytes(totalBytes(downloads)) + state : "-", copies.join(", ") || "-"];
}

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags(flags, words);
    if (values.help) return console.log(help);
    if (operands.length > 0) throw new SetupError(`list takes no operand, but got ${operands.join(" ")}.`);
    const models = [...Map.groupBy(listStored(), ({ model }) => model)].sort(([a], [b]) => a.localeCompare(b));
    if (models.length === 0) return log("No models yet. Fetch one with: plumbline pull Qwen/Qwen3-0.6B");
    const rows = [["MODEL", "DOWNLOADED", "CONVERTED"], ...models.map(([model, items]) => row(model, items))];
    const width = (column: number): number => Math.max(...rows.map((cells) => cells[column]?.length ?? 0));
    for (const cells of rows) {
      const padded = cells.map((cell, column) => cell.padEnd(width(column)));
      console.log(padded.join("  ").trimEnd());
    }
  },
};
