// Reads Kimi's tiktoken.model as the tokenizer.json that would tokenise alike.

import { join } from "node:path";
import { SetupError } from "../../../common/setup-error.ts";
import { Unsupported } from "../../checkpoint/unsupported.ts";
import { JsonFields, readJsonFields, readText } from "../../files/json-fields.ts";
import { KIMI } from "./more-patterns.ts";
import { rankedTokenizer } from "./ranked.ts";

/** A line is a token's bytes in base64, and its rank. The added tokens are in tokenizer_config.json. */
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
  const lines = readText(path).trim().split(/\r?\n/);
  const tokens = lines.map((line, index) => {
    const [, bytes, rank] = /^([\w+/]+=*) (\d+)$/.exec(line) ?? [];
    if (bytes !== undefined && Number(rank) === index) return Buffer.from(bytes, "base64");
    throw new SetupError(
      `Line ${index + 1} of ${path} is not token ${index}. Download it again, with Git LFS if by git.`,
    );
  });
  return new JsonFields(rankedTokenizer(tokens, KIMI), path);
}
