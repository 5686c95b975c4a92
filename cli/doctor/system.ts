// The doctor's findings on this build, the processor, and the limits that the process runs under.

import { availableParallelism, freemem, release, totalmem } from "node:os";
import { partsOf } from "../../common/control-groups.ts";
import type { Inspection } from "../../engine/protocol/inspection.ts";
import { embedded } from "../../ffi/embedded.ts";
import { hasPart } from "../../ffi/unpack.ts";
import { formatBytes } from "../../models/files/progress.ts";
import manifest from "../../package.json" with { type: "json" };
import { enginesBudget, roomInGroups } from "../startup/host-memory.ts";
import { type Section, section } from "./report.ts";

/** Below these, even a small model with a short context struggles, and a thousand clients cannot connect. */
const [LEAST_MEMORY, LEAST_FILES] = [500e6, 2048];

/** The first group of the first line that matches. */
export function fieldOf(path: string, pattern: RegExp): string | undefined {
  return partsOf(path, "\n")
    .map((line) => pattern.exec(line)?.[1])
    .find(Boolean);
}

export function versionSection(): Section {
  return section("Plumbline", () => {
    const { bun, deno } = process.versions;
    const backEnds = ["CPU", hasPart("cuda") && "CUDA", hasPart("vulkan") && "Vulkan"].filter(Boolean);
    const system = fieldOf("/etc/os-release", /^PRETTY_NAME="?([^"]*)/) ?? "unknown";
    return {
      rows: [
        ["Version", `${manifest.version}, ${embedded ? `libraries ${embedded.digest}` : "from source"}`],
        ["Runtime", deno ? `Deno ${deno}` : `Bun ${bun}`],
        ["Back ends", backEnds.join(", ")],
        ["System", `${system}, Linux ${release()}, ${process.arch}`],
      ],
    };
  });
}

export function processorSection({ kernels, threads, libraries, warnings = [], obstacle, crash }: Inspection): Section {
  return section("Processor", () => {
    const field = (name: string): string | undefined => fieldOf("/proc/cpuinfo", new RegExp(`^${name}\\s*: (.*)`));
    const vectors = /^(avx|amx|fma|f16c|asimd|sve|i8mm|bf16)/;
    const features = field("(?:flags|Features)")
      ?.split(" ")
      .filter((flag) => vectors.test(flag));
    return {
      rows: [
        ["Model", field("model name") ?? `implementer ${field("CPU implementer")}, part ${field("CPU part")}`],
        ["Features", features?.join(" ")],
        ["Threads", `${availableParallelism()}${threads ? `, of which a model uses ${threads}` : ""}`],
        ["Kernels", kernels],
        ["Library", libraries?.[0]],
      ],
      problems: [
        obstacle,
        crash && `The check of the processor ${crash}. Try PLUMBLINE_CPU_KERNELS=off, and report this`,
        ...warnings.map((warning) => `${warning.replace(/^Warning: t/, "T")}. That is safe, but slower: report this`),
      ],
    };
  });
}

export function limitsSection({ cpuQuota }: Inspection): Section {
  return section("Limits", () => {
    const limit = (name: string): number => Number(fieldOf("/proc/self/limits", new RegExp(`^Max ${name} +(\\d+)`)));
    const [files, addresses] = [limit("open files"), limit("address space")];
    const [room, budget] = [roomInGroups(), enginesBudget()];
    return {
      rows: [
        ["Memory", `${formatBytes(freemem())} free of ${formatBytes(totalmem())}`],
        ["Control group", room < totalmem() ? `${formatBytes(Math.max(0, room))} left` : "no tighter limit"],
        ["For models", formatBytes(budget)],
        ["CPU quota", cpuQuota === undefined ? "none" : `${cpuQuota} cores`],
        ["Open files", files ? `${files}` : "no limit"],
      ],
      problems: [
        budget < LEAST_MEMORY &&
          `Only ${formatBytes(budget)} of memory is left for models. Free some, or raise the container's limit`,
        (cpuQuota ?? 1) < 1 && `The CPU quota is ${cpuQuota} of a core, so replies will stall. Raise it to at least 1`,
        files < LEAST_FILES &&
          `Only ${files} files may be open, and each connection takes one. Raise ulimit -n, or LimitNOFILE under systemd`,
        addresses > 0 &&
          `The address space is limited to ${formatBytes(addresses)}, and the runtime and CUDA reserve far more than they use. Lift ulimit -v`,
      ],
    };
  });
}
