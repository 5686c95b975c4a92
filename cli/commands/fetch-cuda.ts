// `plumbline fetch-cuda`: downloads NVIDIA's runtime libraries, for a GPU that has only a driver.

import { readFileSync } from "node:fs";
import { setDefaultCACertificates } from "node:tls";
import { SetupError } from "../../common/setup-error.ts";
import { LICENCE, WHEELS } from "../../ffi/cuda/wheels.ts";
import { hasPart } from "../../ffi/unpack.ts";
import { expandHome, explainDiskError } from "../../models/files/disk.ts";
import { formatBytes } from "../../models/files/progress.ts";
import { fetchRuntime } from "../cuda/fetch-runtime.ts";
import { chooseIndexes, type PackageIndex } from "../cuda/package-index.ts";
import { pipSetting } from "../cuda/pip-settings.ts";
import { describeFlags, parseFlags } from "../flags/parser.ts";
import { text } from "../flags/readers.ts";
import { log } from "../log.ts";
import type { Command } from "./command.ts";

const flags = {
  "index-url": {
    kind: "value",
    short: "i",
    value: "URL",
    read: text,
    help: "The Python package index to fetch from. Default: the one that pip would use",
  },
  help: { kind: "switch", short: "h", help: "Show this page" },
} as const;

const wheels = WHEELS[process.arch] ?? [];

const help = `Usage: plumbline fetch-cuda [flags]

Downloads CUDA 13's runtime and cuBLAS (${formatBytes(wheels.reduce((sum, { bytes }) => sum + bytes, 0))}) as NVIDIA's own packages, checks their pinned
hashes, and keeps the libraries in Plumbline's cache. Prints their folder. They are under
${LICENCE}.
A toolkit's or PyTorch's copy serves as well: "plumbline doctor" says whether one was found.

${describeFlags(flags)}`;

/** A company's mirror is often signed by its own authority, which pip has been told of. */
function trustPipCertificates(): void {
  const { value, origin } = pipSetting("cert") ?? {};
  if (value === undefined) return;
  try {
    setDefaultCACertificates([readFileSync(expandHome(value), "utf8")]);
  } catch (error) {
    throw new SetupError(`The cert in ${origin} must name a file of PEM certificates: ${(error as Error).message}.`);
  }
}

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags(flags, words);
    if (values.help) return console.log(help);
    if (operands.length > 0) throw new SetupError("fetch-cuda takes no operand. Give an index as --index-url URL.");
    if (wheels.length === 0) throw new SetupError(`NVIDIA has no libraries for this processor, ${process.arch}.`);
    if (!hasPart("cuda"))
      log("Warning: this build has no CUDA back end, so only the full one will use these libraries");
    const indexes = (): PackageIndex[] => {
      trustPipCertificates();
      return chooseIndexes(values["index-url"]);
    };
    try {
      console.log(await fetchRuntime(wheels, indexes, log));
    } catch (error) {
      throw explainDiskError(error);
    }
  },
};
