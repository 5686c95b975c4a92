// What every command implements, and the ways to end that commands share.

import { constants } from "node:os";
import { exitFor } from "../../models/files/on-interrupt.ts";
import { stopRequests } from "../signals.ts";

/** One of the executable's commands, such as `serve`. */
export interface Command {
  /** Takes the words after the command's name. A SetupError is printed as one line. */
  run(words: readonly string[]): Promise<void>;
}

/** Is aborted by a signal to stop, which also sets the exit status as a shell would. A second signal exits at once. */
export function interruption(): AbortSignal {
  const controller = new AbortController();
  const [first, second] = stopRequests();
  void first.then(async (signal) => {
    process.exitCode = 128 + constants.signals[signal];
    controller.abort();
    await second;
    exitFor(signal);
  });
  return controller.signal;
}

/** Ends as SIGPIPE ends other programs, when a reader such as `head` has had enough. */
export function endQuietlyOnClosedPipe(): void {
  for (const stream of [process.stdout, process.stderr]) {
    stream.on("error", (error: NodeJS.ErrnoException) => {
      if (error.code === "EPIPE" || error.code === "ECONNRESET") exitFor("SIGPIPE");
      console.error(`Error: Cannot write the output (${error.message}).`);
      process.exit(1);
    });
  }
}
