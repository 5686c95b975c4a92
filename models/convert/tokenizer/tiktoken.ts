// Reads Kimi's tiktoken.model as the tokenizer.json that would tokenise alike.

import { join } from "node:path";
import { SetupError } from "../../../common/setup-error.ts";
import { Unsupported } from "../../checkpoint/unsupported.ts";
import { JsonFields, readJsonFields, readText } from "../../files/json-fields.ts";
import { KIMI } from "./more-patterns.ts";

const isShown = (byte: number): boolean => (byte > 32 && byte < 127) || (byte > 160 && byte !== 173);
const HIDDEN = Array.from({ length: 256 }, (_, byte) => byte).filter((byte) => !isShown(byte));
const SPELLINGS = Array.from({ length: 256 }, (_, byte) =>
  String.fromCharCode(isShown(byte) ? byte : 256 + HIDDEN.indexOf(byte)),
);

/** A line is a token's bytes in base64, and its id. The added tokens are in tokenizer_config.json. */
export function readTiktoken(folder: string): JsonFields {
  // The pattern is in the repository's Python, which is never run. Only that class's name tells which it is.
  const config = readJsonFields(join(folder, "tokenizer_config.json"));
  const named = config.section("auto_map").list("AutoTokenizer")?.[0];
  if (!/\btokenization_(kimi|moonshot)\.TikTokenTokenizer$/.test(String(named))) {
    throw new Unsupported(
      `its tiktoken.model is for ${named ?? "no named tokenizer"}, and only Kimi's pattern is known`,
    );
  }
  const path = join(folder, "tiktoken.model");
  const ids = new Map<string, number>();
  for (const [index, line] of readText(path).trim().split(/\r?\n/).entries()) {
    const [, bytes, id] = /^([\w+/]+=*) (\d+)$/.exec(line) ?? [];
    if (bytes === undefined) {
      throw new SetupError(`Line ${index + 1} of ${path} is not a token. Download it again, with Git LFS if by git.`);
    }
    ids.set(Array.from(Buffer.from(bytes, "base64"), (byte) => SPELLINGS[byte]).join(""), Number(id));
  }
  // There is no list of merges: any two tokens that spell a third join, in the order of the third.
  const merges: string[] = [];
  for (const [token] of [...ids].sort(([, a], [, b]) => a - b)) {
    for (let cut = 1; cut < token.length; cut++) {
      const [left, right] = [token.slice(0, cut), token.slice(cut)];
      if (ids.has(left) && ids.has(right)) merges.push(`${left} ${right}`);
    }
  }
  const pretokenizers = [
    { type: "Split", pattern: { Regex: KIMI }, behavior: "Isolated" },
    { type: "ByteLevel", use_regex: false },
  ];
  const model = { type: "BPE", ignore_merges: true, vocab: Object.fromEntries(ids), merges };
  return new JsonFields({ pre_tokenizer: { type: "Sequence", pretokenizers }, model }, path);
}
