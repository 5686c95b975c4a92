// Reads messages from a terminal: line editing, pastes of several lines, and Ctrl-C while a reply runs.

import { createInterface, type Interface } from "node:readline";
import { PassThrough } from "node:stream";
import type { ReadStream, WriteStream } from "node:tty";
import { printableProse } from "../client/printable.ts";

const [PASTE_START, PASTE_END] = ["\x1b[200~", "\x1b[201~"];
const [CTRL_C, ENTER, ALT_ENTER, CTRL_J] = ["\x03", "\r", "\x1b\r", "\n"];
const OWN_KEYS = new RegExp(
  `(${[PASTE_START, PASTE_END, CTRL_C, ALT_ENTER].map(RegExp.escape).join("|")}|\\r\\n?|\\n)`,
);
const MORE = "… ";

/** Ctrl-C, and Ctrl-D on an empty line. */
export const CANCELLED = Symbol("cancelled");
export const CLOSED = Symbol("closed");
export type Typed = string | typeof CANCELLED | typeof CLOSED;

/**
 * Readline edits one line. Line ends, pastes and Ctrl-C are taken out of its input first, since it would send each line
 * of a paste by itself, and Deno's does not know a paste's brackets.
 */
export class Keyboard implements Disposable {
  private readonly editor: Interface;
  private readonly editorInput = Object.assign(new PassThrough(), { setRawMode: (on: boolean) => this.setModes(on) });
  /** What was typed while nobody was asking. */
  private keys: string[] = [];
  private partial = "";
  private lines: string[] = [];
  private isPasting = false;
  private isClosed = false;
  private answer: ((typed: Typed) => void) | undefined;
  private interrupt = new AbortController();

  constructor(
    private readonly input: ReadStream,
    private readonly output: WriteStream,
  ) {
    this.editor = createInterface({ input: this.editorInput, output, terminal: true, historySize: 1000 });
    this.editor.on("line", (line) => this.lines.push(line));
    this.editor.on("SIGCONT", () => this.editor.prompt(true));
    this.editor.on("close", () => {
      this.isClosed = true;
      this.settle(CLOSED);
    });
    input.setEncoding("utf8").on("data", (text: string) => this.receive(text));
    for (const event of ["end", "error"]) input.on(event, () => this.editor.close());
  }

  /** The next message. */
  read(prompt: string): Promise<Typed> {
    if (this.isClosed) return Promise.resolve(CLOSED);
    const { promise, resolve } = Promise.withResolvers<Typed>();
    this.answer = resolve;
    this.showPrompt(prompt);
    this.drain();
    return promise;
  }

  /** Is aborted by the next Ctrl-C outside `read`. */
  nextInterrupt(): AbortSignal {
    this.interrupt = new AbortController();
    return this.interrupt.signal;
  }

  /** As if Ctrl-C were pressed. */
  cancel(): void {
    this.receive(CTRL_C);
  }

  /** Leaves the terminal as it was found. */
  [Symbol.dispose](): void {
    if (!this.isClosed) this.editor.close();
    this.input.pause();
  }

  private setModes(on: boolean): void {
    if (this.input.destroyed) return;
    this.input.setRawMode(on);
    if (process.env.TERM !== "dumb") this.output.write(`\x1b[?2004${on ? "h" : "l"}`);
  }

  private showPrompt(prompt: string): void {
    this.editor.setPrompt(prompt);
    this.editor.prompt();
  }

  private receive(piece: string): void {
    const text = this.partial + piece;
    // A read may end inside a paste's bracket or inside a pasted CRLF.
    const tail = text.slice(Math.max(0, text.lastIndexOf("\x1b")));
    const isCut = tail.length < PASTE_END.length && [PASTE_START, PASTE_END].some((mark) => mark.startsWith(tail));
    const endsInPaste = text.includes(PASTE_START)
      ? text.lastIndexOf(PASTE_START) > text.lastIndexOf(PASTE_END)
      : this.isPasting && !text.includes(PASTE_END);
    this.partial = isCut ? tail : endsInPaste && text.endsWith(ENTER) ? ENTER : "";
    const keys = text.slice(0, text.length - this.partial.length).split(OWN_KEYS);
    if (this.answer === undefined && keys.includes(CTRL_C)) {
      this.keys = [];
      this.interrupt.abort();
    } else this.keys = this.keys.concat(keys.filter((key) => key !== ""));
    this.drain();
  }

  private drain(): void {
    let used = 0;
    while (this.answer !== undefined && used < this.keys.length) this.press(this.keys[used++] ?? "");
    this.keys = this.keys.slice(used);
  }

  private press(key: string): void {
    if (key === PASTE_START || key === PASTE_END) this.isPasting = key === PASTE_START;
    else if ([ENTER, ALT_ENTER, CTRL_J, "\r\n"].includes(key)) {
      this.editor.write("", { name: "return" });
      if (this.isPasting || key === ALT_ENTER) this.showPrompt(MORE);
      else this.settle(this.lines.join("\n"));
    } else if (this.isPasting) this.editor.write(printableProse(key));
    else if (key === CTRL_C) this.discard();
    else this.editorInput.emit("data", Buffer.from(key));
  }

  private discard(): void {
    this.editor.write("", { name: "return" });
    this.settle(CANCELLED);
  }

  private settle(typed: Typed): void {
    if (typed === CLOSED && this.answer) this.output.write("\n");
    this.answer?.(typed);
    [this.answer, this.lines] = [undefined, []];
  }
}
