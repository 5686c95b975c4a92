// Splits a stream of server-sent events into the data of each.

import { MOST_BYTES, RequestFailure } from "./endpoint.ts";

export class EventSplitter {
  private line = "";
  private data = "";
  private afterReturn = false;

  /** The events that `piece` completes. */
  push(piece: string): string[] {
    if (piece === "") return [];
    const lines = piece.slice(this.afterReturn && piece.startsWith("\n") ? 1 : 0).split(/\r\n?|\n/);
    this.afterReturn = piece.endsWith("\r");
    lines[0] = this.line + lines[0];
    this.line = lines.pop() ?? "";
    const events: string[] = [];
    for (const line of lines) {
      if (line.startsWith("data:")) this.data += `${line.replace(/^data: ?/, "")}\n`;
      if (line !== "") continue;
      if (this.data.trim() !== "") events.push(this.data.trim());
      this.data = "";
    }
    if (this.line.length + this.data.length <= MOST_BYTES) return events;
    throw new RequestFailure(`an event is longer than ${MOST_BYTES / 2 ** 20} MiB`);
  }

  /** A last event that lacks its blank line. */
  end(): string[] {
    return this.push("\n\n");
  }
}

export const DONE = "[DONE]";

export function eventsIn(text: string): string[] {
  return new EventSplitter().push(`${text}\n\n`);
}
