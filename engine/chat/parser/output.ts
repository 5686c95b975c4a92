// The parser's output buffer.

import type { Json } from "../../../common/json.ts";
import type { Piece } from "../piece.ts";

type Run = { kind: "text" | "reasoning" | "arguments"; bytes: number[]; position: number };

const encoder = new TextEncoder();

/** Gathers bytes into pieces. */
export class Output {
  #entries: (Run | { kind: "call"; name: string })[] = [];

  /** `position` matters for text only. */
  write(kind: Run["kind"], bytes: Iterable<number>, position = 0): void {
    let run = this.#entries.at(-1);
    if (run?.kind !== kind || (kind === "text" && run.position !== position)) {
      run = { kind, bytes: [], position };
      this.#entries.push(run);
    }
    for (const byte of bytes) run.bytes.push(byte);
  }

  call(name: string): void {
    this.#entries.push({ kind: "call", name });
  }

  /** Adds to the arguments of the last call. */
  json(text: string): void {
    this.write("arguments", encoder.encode(text));
  }

  /** Adds bytes to a JSON string that is open. */
  escaped(bytes: Iterable<number>): void {
    for (const byte of bytes) {
      if (byte >= 0x20 && byte !== 0x22 && byte !== 0x5c) this.write("arguments", [byte]);
      else this.json(JSON.stringify(String.fromCharCode(byte)).slice(1, -1));
    }
  }

  /** Takes over what another output has gathered. */
  adopt(other: Output): void {
    this.#entries.push(...other.#entries);
  }

  /** The calls so far, each with its arguments if they are JSON. */
  calls(): { name: string; value: Json | undefined }[] {
    return this.#entries.flatMap((entry, index) => {
      if (entry.kind !== "call") return [];
      const next = this.#entries[index + 1];
      return { name: entry.name, value: next?.kind === "arguments" ? parseJson(decode(next.bytes)) : undefined };
    });
  }

  drain(): Piece[] {
    return this.#entries.splice(0).map((entry) => {
      if (entry.kind === "call") return entry;
      const bytes = Uint8Array.from(entry.bytes);
      return entry.kind === "text" ? { kind: "text", bytes, position: entry.position } : { kind: entry.kind, bytes };
    });
  }
}

export function parseJson(text: string): Json | undefined {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const decode = (bytes: Iterable<number>): string =>
  new TextDecoder("utf-8", { ignoreBOM: true }).decode(Uint8Array.from(bytes));
