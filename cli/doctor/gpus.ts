// The doctor's findings on GPUs, their drivers and their libraries.

import { basename, join } from "node:path";
import { partsOf } from "../../common/control-groups.ts";
import type { Inspection } from "../../engine/protocol/inspection.ts";
import { namesIn } from "../../models/files/disk.ts";
import { formatBytes } from "../../models/files/progress.ts";
import { type Section, section } from "./report.ts";
import { fieldOf } from "./system.ts";

const VENDORS: Readonly<Record<string, string>> = { "0x10de": "NVIDIA", "0x1002": "AMD", "0x8086": "Intel" };
const PCI = "/sys/bus/pci/devices";

/** These show even with no driver. */
function gpusOnBus(): string[] {
  return namesIn(PCI).flatMap((slot) => {
    const [kind = "", vendor = "", device] = ["class", "vendor", "device"].map(
      (file) => partsOf(join(PCI, slot, file), " ")[0],
    );
    return kind.startsWith("0x03") && vendor in VENDORS ? `${VENDORS[vendor]} ${device}` : [];
  });
}

function rowsOf(api: string, { gpus = [], libraries = [], obstacle, crash }: Inspection): Section["rows"] {
  return [
    [api, crash ? "its check did not finish" : obstacle && `not usable: ${obstacle}`],
    ...gpus.map(({ name, freeBytes, totalBytes, sharesMemory }, index) => {
      const memory = `${formatBytes(freeBytes)} free of ${formatBytes(totalBytes)}${sharesMemory ? ", shared with the host" : ""}`;
      return [`${api} GPU ${index}`, `${name}, ${memory}`] as const;
    }),
    ...libraries.map((path) => [basename(path).replace(/\.so.*/, ""), path] as const),
  ];
}

/** Without an inspection, the native libraries did not load, and the processor's section says why. */
export function gpuSection(cuda: Inspection = {}, vulkan: Inspection = {}): Section {
  return section("GPU", () => {
    const onBus = gpusOnBus();
    const module = fieldOf("/proc/driver/nvidia/version", /^NVRM version:.*? (\d+\.[\d.]+)/);
    const driver = [module, cuda.driverCuda && `for CUDA ${cuda.driverCuda}`].filter(Boolean).join(", ");
    // A machine with no GPU has no problem.
    const hasNvidia = driver !== "" || onBus.some((name) => name.startsWith("NVIDIA"));
    return {
      rows: [
        ["On the PCI bus", onBus.join(", ") || "none"],
        ["NVIDIA driver", driver],
        ...rowsOf("CUDA", cuda),
        ...rowsOf("Vulkan", vulkan),
      ],
      problems: [
        hasNvidia && cuda.obstacle && `The NVIDIA GPU is not used: ${cuda.obstacle}`,
        cuda.crash &&
          `The check of CUDA ${cuda.crash}. See nvidia-smi and dmesg, and install the driver again. Until then, pass --device cpu`,
        vulkan.crash && `The check of Vulkan ${vulkan.crash}. Update the Vulkan driver, or do without --device vulkan`,
      ],
    };
  });
}
