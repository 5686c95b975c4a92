// Shows a reply as it arrives: the answer on one stream, and thoughts, calls and notes on another.

import { ProseFilter, printable } from "../client/printable.ts";
import type { Call } from "../client/turn.ts";

interface Output {
  readonly isTTY?: boolean;
  write(text: string): unknown;
}

/** Sets a thought apart where there is no colour. */
const GUTTER = "│ ";

const STYLES = { dim: "2", cyan: "36", red: "31" } as const;

export class Transcript {
  private block: "thought" | "answer" | undefined;
  private isMidLine = false;
  /** Whitespace that shows only if more of the thought follows. */
  private blank = "";
  private readonly filter = new ProseFilter();
  private readonly hasColour: boolean;

  constructor(
    private readonly answers: Output,
    private readonly asides: Output,
    { NO_COLOR, TERM }: NodeJS.ProcessEnv,
  ) {
    this.hasColour = asides.isTTY === true && !NO_COLOR && TERM !== "dumb";
  }

  thought(piece: string): void {
    if (piece === "" || (this.block !== "thought" && piece.trim() === "")) return;
    const isNew = this.block !== "thought";
    this.enter("thought");
    this.show(this.filter.push(isNew ? piece.trimStart() : piece));
  }

  answer(piece: string): void {
    if (piece === "") return;
    this.enter("answer");
    this.show(this.filter.push(piece));
  }

  call({ name, arguments: given }: Call): void {
    // A line break in valid JSON is only layout.
    this.line(`→ ${name}(${given.trim().replace(/\r?\n\s*/g, " ")})`, "cyan");
  }

  note(text: string): void {
    this.line(text, "dim");
  }

  error(text: string): void {
    this.line(`Error: ${text}`, "red");
  }

  /** Finishes the line that a thought or an answer has left open. */
  end(): void {
    this.enter(undefined);
  }

  private line(text: string, style: keyof typeof STYLES): void {
    this.end();
    this.asides.write(`${this.styled(printable(text), style)}\n`);
  }

  /** Each write undoes its own style, so none outlasts a kill. */
  private styled(text: string, style: keyof typeof STYLES): string {
    return this.hasColour ? `\x1b[${STYLES[style]}m${text}\x1b[0m` : text;
  }

  private enter(block: typeof this.block): void {
    if (block === this.block) return;
    this.show(this.filter.end());
    if (this.block === "thought") this.asides.write(block === "answer" && this.answers.isTTY ? "\n\n" : "\n");
    // A thought in the middle of a piped answer adds nothing to it.
    if (this.isMidLine && (block === undefined || this.answers.isTTY)) {
      this.answers.write("\n");
      this.isMidLine = false;
    }
    if (block === "thought") this.asides.write(this.styled(GUTTER, "dim"));
    [this.block, this.blank] = [block, ""];
  }

  private show(text: string): void {
    if (text === "") return;
    if (this.block === "answer") {
      this.answers.write(text);
      this.isMidLine = !text.endsWith("\n");
      return;
    }
    const visible = text.trimEnd();
    if (visible !== "") this.asides.write(this.styled((this.blank + visible).replaceAll("\n", `\n${GUTTER}`), "dim"));
    this.blank = (visible === "" ? this.blank : "") + text.slice(visible.length);
  }
}
