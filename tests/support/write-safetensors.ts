// Writes safetensors files.

import { closeSync, openSync, writeFileSync } from "node:fs";

export interface SafetensorsEntry {
  readonly dtype: string;
  readonly shape: readonly number[];
  /** The tensor's bytes, in pieces. The same piece may be listed many times. */
  readonly data: readonly Uint8Array[];
}

export function writeSafetensors(path: string, tensors: Readonly<Record<string, SafetensorsEntry>>): void {
  let end = 0;
  const described = Object.entries(tensors).map(([name, { dtype, shape, data }]) => {
    const start = end;
    end += data.reduce((sum, piece) => sum + piece.length, 0);
    return [name, { dtype, shape, data_offsets: [start, end] }];
  });
  const json = JSON.stringify({ __metadata__: { format: "pt" }, ...Object.fromEntries(described) });
  const header = Buffer.from(json.padEnd(Math.ceil(json.length / 8) * 8));
  const file = openSync(path, "w");
  writeFileSync(file, new Uint8Array(BigUint64Array.of(BigInt(header.length)).buffer));
  writeFileSync(file, header);
  for (const { data } of Object.values(tensors)) for (const piece of data) writeFileSync(file, piece);
  closeSync(file);
}
