// Reads a checkpoint's tokenizer, putting Mistral's tekken.json into the form of tokenizer.json if that is absent.

import { existsSync } from "node:fs";
import { join } from "node:path";
import type { JsonObject } from "../../../common/json.ts";
import { otherTokenizerFiles, TEKKEN_FILE } from "../../checkpoint/files.ts";
import { Unsupported } from "../../checkpoint/unsupported.ts";
import { JsonFields, readJsonFields } from "../../files/json-fields.ts";
import { range } from "../tensors/tensor.ts";
import { rankedTokenizer } from "./ranked.ts";
import { readTiktoken } from "./tiktoken.ts";
import { usesWordList } from "../../checkpoint/modules.ts";
import { readWordList } from "./word-piece.ts";

/** The first control tokens of a file that lists none, as those up to version 7 may. */
const USUAL_CONTROLS =
  `<unk> <s> </s> [INST] [/INST] [AVAILABLE_TOOLS] [/AVAILABLE_TOOLS] [TOOL_RESULTS] [/TOOL_RESULTS]
  [TOOL_CALLS] [IMG] <pad> [IMG_BREAK] [IMG_END] [PREFIX] [MIDDLE] [SUFFIX] [SYSTEM_PROMPT] [/SYSTEM_PROMPT]
  [TOOL_CONTENT]`.split(/\s+/);

/** tokenizer.json and tokenizer_config.json, or what stands for them. */
export function readTokenizer(folder: string): { tokenizer: JsonFields; config: JsonFields } {
  const read = (file: string): JsonFields => readJsonFields(join(folder, file));
  const has = (file: string): boolean => existsSync(join(folder, file));
  const [other] = otherTokenizerFiles(has);
  if (other !== TEKKEN_FILE) {
    const tokenizer = other ? readTiktoken(folder) : usesWordList(has) ? readWordList(folder) : read("tokenizer.json");
    return { tokenizer, config: read("tokenizer_config.json") };
  }
  const tekken = read(TEKKEN_FILE);
  return {
    tokenizer: new JsonFields(fromTekken(tekken), tekken.origin),
    config: new JsonFields({ bos_token: "<s>", eos_token: "</s>" }, tekken.origin),
  };
}

/** The control tokens come first. The file may rank more of the others than the model has. */
function fromTekken(tekken: JsonFields): JsonObject {
  const config = tekken.section("config");
  const controlCount = config.size("default_num_special_tokens");
  const count = config.size("default_vocab_size") - controlCount;
  const ranked = tekken.sections("vocab").slice(0, count);
  if (count < 256 || ranked.length < count)
    throw tekken.fault("vocab", `a list of ${Math.max(count, 256)} or more tokens`);
  const tokens = ranked.map((token) => {
    const bytes = Buffer.from(token.string("token_bytes") ?? "", "base64");
    if (bytes.length === 0) throw token.fault("token_bytes", "a token's bytes in base64");
    return bytes;
  });
  const controls = controlSpellings(tekken);
  return {
    added_tokens: range(controlCount).map((id) => ({ id, content: controls[id] ?? `<SPECIAL_${id}>`, special: true })),
    ...rankedTokenizer(tokens, config.string("pattern") ?? "", controlCount),
    post_processor: {
      type: "TemplateProcessing",
      single: [{ SpecialToken: { id: "<s>" } }, { Sequence: { id: "A" } }],
    },
  };
}

function controlSpellings(tekken: JsonFields): readonly (string | undefined)[] {
  if (tekken.list("special_tokens")) return tekken.sections("special_tokens").map((token) => token.string("token_str"));
  const version = tekken.section("config").string("version");
  if (version === "v3" || version === "v7") return USUAL_CONTROLS;
  throw new Unsupported(`its ${TEKKEN_FILE} lists no special_tokens, which version ${version} must`);
}
