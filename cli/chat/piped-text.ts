// Reads a message from a pipe or a file.

import { SetupError } from "../../common/setup-error.ts";
import { MOST_BYTES } from "../client/endpoint.ts";

/** Without a BOM, with plain line ends, and with no blank space at the end. */
export async function pipedText(input: AsyncIterable<Uint8Array>): Promise<string> {
  const parts: Uint8Array[] = [];
  let size = 0;
  for await (const part of input) {
    size += part.length;
    if (size > MOST_BYTES)
      throw new SetupError(`The input is longer than ${MOST_BYTES / 2 ** 20} MiB. Send a part of it.`);
    parts.push(part);
  }
  const bytes = Buffer.concat(parts);
  try {
    // PowerShell saves text as UTF-16.
    const encoding = bytes[0] === 0xff && bytes[1] === 0xfe ? "utf-16" : "utf-8";
    return new TextDecoder(encoding, { fatal: true }).decode(bytes).replaceAll("\r\n", "\n").trimEnd();
  } catch {
    throw new SetupError("The input is not UTF-8 text. Convert it first, with iconv for another encoding.");
  }
}
