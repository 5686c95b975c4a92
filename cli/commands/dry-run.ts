// `plumbline pull --dry-run`: says whether a model is supported, what it needs, and whether it fits here.

import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { askEstimate } from "../../engine/client/estimate.ts";
import type { Estimate } from "../../engine/protocol/estimate.ts";
import { Unsupported } from "../../models/checkpoint/unsupported.ts";
import { disksOf } from "../../models/files/disk.ts";
import { onInterrupt } from "../../models/files/on-interrupt.ts";
import { formatBytes } from "../../models/files/progress.ts";
import { tensorBytes } from "../../models/gguf/format.ts";
import { type Rehearsal, rehearseModel } from "../../models/rehearse.ts";
import type { ResolveOptions } from "../../models/resolve.ts";
import { engineSettings } from "../startup/engine-settings.ts";
import { enginesBudget } from "../startup/host-memory.ts";
import type { ModelValues } from "../startup/model-plan.ts";

type Row = readonly [label: string, text: string];

function describeModel({ architecture, model, tensors }: Rehearsal): string {
  const byType = [...Map.groupBy(tensors, ({ type }) => type)]
    .map(([type, some]) => ({ type, bytes: some.reduce((sum, each) => sum + tensorBytes(each), 0) }))
    .sort((a, b) => b.bytes - a.bytes);
  const types = byType.filter(({ bytes }) => 50 * bytes >= (byType[0]?.bytes ?? 0)).map(({ type }) => type);
  const job = model.pooling ? "embeds, reranks or classifies" : model.speech ? "transcribes" : "generates text";
  return `${model.speech ? "whisper" : architecture} in ${types.join(", ")}; ${job}${model.vision ? " and reads images" : ""}`;
}

function diskRows({ download, kept, passing, isRough }: Rehearsal): Row[] {
  const size = (bytes = 0, about = false): string => (bytes ? `${about ? "about " : ""}${formatBytes(bytes)}` : "none");
  const needs = [download ?? [], kept, passing].flat().filter(({ bytes }) => bytes > 0);
  const peak = needs.reduce((sum, { bytes }) => sum + bytes, 0);
  const disks = disksOf(needs);
  const room = disks.map(
    ({ place, bytes, free }) => `${formatBytes(bytes)} of the ${formatBytes(free)} free at ${place}`,
  );
  const verdict = disks.every(({ fits }) => fits) ? "yes" : "no";
  return [
    ["Download", size(download?.bytes)],
    ["Converted copy", size(kept.bytes, isRough)],
    ["Disk at peak", size(peak, isRough)],
    ["Fits on disk", room.length > 0 ? `${verdict}: ${room.join(", and ")}` : "yes: it is here already"],
  ];
}

function memoryRows({ weightBytes, isRough }: Rehearsal, estimate: Estimate, hostBytes: number): Row[] {
  const { gpus, sharesMemory, availableBytes, otherBytes, towerBytes, contextLength, longest } = estimate;
  const total = weightBytes + towerBytes + otherBytes;
  const share = (available: number): string => `${formatBytes(total)} of the ${formatBytes(available)} available`;
  const otherwise = sharesMemory
    ? "The GPU shares the host's memory, so it needs --quantization or --device cpu"
    : gpus.length > 0
      ? "Part of it would run on the CPU, which is slower"
      : "The weights would be read from disk as they are needed, which is slower";
  const shorter = longest ? `A context of ${longest} tokens fits` : otherwise;
  const verdict =
    total <= availableBytes ? `yes: ${share(availableBytes)}` : `no: ${share(availableBytes)}. ${shorter}`;
  const spills = gpus.length > 0 && !sharesMemory && total > availableBytes && !longest;
  const both = availableBytes + hostBytes;
  return [
    ["Weights", `${isRough ? "about " : ""}${formatBytes(weightBytes)}`],
    ...(towerBytes > 0 ? [["Vision", `${formatBytes(towerBytes)}, for the tower and its images`] as const] : []),
    contextLength
      ? ["Cache and buffers", `${formatBytes(otherBytes)}, for a context of ${contextLength} tokens`]
      : ["Buffers", `at least ${formatBytes(otherBytes)}`],
    gpus.length > 0 ? ["Fits on the GPU", `${verdict} (${gpus.join(", ")})`] : ["Fits in memory", verdict],
    ...(spills ? [["With host memory", `${total <= both ? "yes" : "no"}: ${share(both)}`] as const] : []),
  ];
}

async function assess(name: string, options: ResolveOptions, values: ModelValues, folder: string): Promise<Row[]> {
  const notes: Row[] = [];
  const rehearsal = await rehearseModel(name, { ...options, log: (line) => notes.push(["Note", line]) }, folder);
  const hostMemoryBytes = enginesBudget();
  const settings = engineSettings(rehearsal.model, values, { hostMemoryBytes });
  const answer = askEstimate({ settings, weightBytes: rehearsal.weightBytes });
  if ("fault" in answer) throw new SetupError(answer.fault.replaceAll(rehearsal.model.path, () => name));
  if ("unloadable" in answer) {
    throw new Unsupported(`the engine cannot load it (${answer.unloadable})`, "Choose another release of the model.");
  }
  return [
    ["Supported", `yes: ${describeModel(rehearsal)}`],
    ...diskRows(rehearsal),
    ...memoryRows(rehearsal, answer, hostMemoryBytes),
    ...notes,
  ];
}

/** Prints the report, and gives whether the model is supported. If that cannot be told, it throws. */
export async function dryRun(name: string, options: ResolveOptions, values: ModelValues): Promise<boolean> {
  const print = (rows: readonly Row[]): void =>
    console.log([name, ...rows.map(([label, text]) => `  ${label.padEnd(19)}${text}`)].join("\n"));
  const folder = mkdtempSync(join(tmpdir(), "plumbline-dry-run-"));
  const clear = (): void => rmSync(folder, { recursive: true, force: true });
  using _guard = onInterrupt(clear);
  try {
    print(await assess(name, options, values, folder));
    return true;
  } catch (error) {
    // A message should name the model, and not the snapshot that stood in for it.
    const named = (text: string): string =>
      text.replace(/[^\s(]*plumbline-dry-run-\S*?\/snapshots\/[0-9a-f]{40}/g, () => name);
    if (error instanceof SetupError) error.message = named(error.message);
    if (!(error instanceof Unsupported)) throw error;
    print([
      ["Supported", `no: ${named(error.what)}`],
      ["What to do", error.advice],
    ]);
    return false;
  } finally {
    clear();
  }
}
