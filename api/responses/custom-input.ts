// Streams a custom tool's free text out of the JSON arguments that the model writes.

/** Whole characters and escapes of a JSON string. The escape of half a surrogate pair waits for what follows it. */
const COMPLETE = /^(?:[^"\\]+|\\[^u]|\\u(?!d[89ab])[0-9a-f]{4}|\\ud[89ab][0-9a-f]{2}(?=[^\\]|\\[^u]|\\u[0-9a-f]{4}))*/i;

/** Gives a custom tool's text as the model writes it inside `{"input": "..."}`. */
export class CustomInput {
  private state: "before" | "inside" | "after" = "before";
  private pending = "";

  push(piece: string): string {
    if (this.state === "after") return "";
    this.pending += piece;
    if (this.state === "before") {
      const opening = /:\s*"/.exec(this.pending);
      if (!opening) return "";
      this.pending = this.pending.slice(opening.index + opening[0].length);
      this.state = "inside";
    }
    const [complete] = COMPLETE.exec(this.pending) as RegExpExecArray;
    this.pending = this.pending.slice(complete.length);
    if (this.pending.startsWith('"')) this.state = "after";
    return complete.replace(/\\(?:u.{4}|["\\/bfnrt])/g, (spelling) => JSON.parse(`"${spelling}"`));
  }
}
