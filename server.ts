// The entry of the executable. It runs a command or, given a private first word, a process that serves it.

import { fetchCommand } from "./cli/catalogue/fetch-command.ts";
import { estimateCommand } from "./engine/protocol/estimate.ts";
import { type InspectedDevice, inspectCommand } from "./engine/protocol/inspection.ts";
import { engineCommand } from "./engine/protocol/messages.ts";

// The imports are dynamic, so that each process loads only its own half of the program.
const words = process.argv.slice(2);
if (words[0] === engineCommand) (await import("./engine/core/main.ts")).runEngineProcess();
else if (words[0] === estimateCommand) (await import("./engine/core/estimate.ts")).runEstimate(words[1] ?? "");
else if (words[0] === fetchCommand) (await import("./cli/catalogue/fetch-apart.ts")).runFetchProcess();
else if (words[0] === inspectCommand)
  (await import("./engine/core/inspect.ts")).runInspection(words[1] as InspectedDevice);
else process.exit(await (await import("./cli/main.ts")).main(words));
