// `plumbline doctor`: prints what a bug report needs to know of this machine, and what is wrong with it.

import { SetupError } from "../../common/setup-error.ts";
import { inspect } from "../../engine/client/inspection.ts";
import { cacheSections } from "../doctor/caches.ts";
import { gpuSection } from "../doctor/gpus.ts";
import { problemsOf, reportText } from "../doctor/report.ts";
import { limitsSection, processorSection, versionSection } from "../doctor/system.ts";
import { variablesSection } from "../doctor/variables.ts";
import { describeFlags, parseFlags } from "../flags/parser.ts";
import type { Command } from "./command.ts";

const flags = { help: { kind: "switch", short: "h", help: "Show this page" } } as const;

const help = `Usage: plumbline doctor

Prints the version, the processor and its kernels, the GPUs with their drivers and libraries, the limits
and the caches, and then each problem with its way out. It prints no key or token, and uses no network.
Run it as the server's user, with the server's environment. The exit status is 1 if there is a problem.

${describeFlags(flags)}`;

export const command: Command = {
  async run(words) {
    const { values, operands } = parseFlags(flags, words);
    if (values.help) return console.log(help);
    if (operands.length > 0) throw new SetupError(`doctor takes no operand, but got ${operands.join(" ")}.`);
    const cpu = await inspect("cpu");
    const [cuda, vulkan] = cpu.kernels === undefined ? [] : await Promise.all([inspect("cuda"), inspect("vulkan")]);
    const sections = [
      versionSection(),
      processorSection(cpu),
      gpuSection(cuda, vulkan),
      limitsSection(cpu),
      ...cacheSections(cuda?.gpus !== undefined),
      variablesSection(),
    ];
    console.log(reportText(sections));
    if (problemsOf(sections).length > 0) process.exitCode = 1;
  },
};
