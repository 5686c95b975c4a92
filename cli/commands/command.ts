// What every command implements.

/** One of the executable's commands, such as `serve`. */
export interface Command {
  /** Takes the words after the command's name. A SetupError is printed as one line. */
  run(words: readonly string[]): Promise<void>;
}
