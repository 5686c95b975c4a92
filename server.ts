// The entry of the executable. It runs either as the server process or, given a private first word, as an engine.

import { engineCommand } from "./engine/protocol/messages.ts";

// The imports are dynamic, so that each process loads only its own half of the program.
const words = process.argv.slice(2);
if (words[0] === engineCommand) (await import("./engine/core/main.ts")).runEngineProcess();
else process.exit(await (await import("./cli/main.ts")).main(words));
