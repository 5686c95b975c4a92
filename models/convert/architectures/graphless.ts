// Refuses by name the common encoders that the engine has no graph for, since a GGUF is no way round.

import { Unsupported } from "../../checkpoint/unsupported.ts";
import type { JsonFields } from "../../files/json-fields.ts";

const TO_EMBED = "To embed, serve sentence-transformers/all-distilroberta-v1 or all-MiniLM-L12-v2";
const TO_CLASSIFY =
  "To rerank or classify, serve a BERT, RoBERTa or ModernBERT, such as cross-encoder/ms-marco-MiniLM-L6-v2";
const TO_WRITE = "To summarise or translate, serve a chat model";
const PAIRED = "has an encoder and a decoder, and the engine serves no such text model";

const GRAPHLESS = [
  { classes: /^MPNet/, why: "MPNet biases its attention by distance, which the engine cannot", instead: [TO_EMBED] },
  { classes: /^Deberta/, why: "DeBERTa attends by relative position, which the engine cannot", instead: [TO_CLASSIFY] },
  { classes: /^M?Bart/, why: `BART ${PAIRED}`, instead: [TO_CLASSIFY, TO_WRITE] },
  { classes: /^(U?M)?T5(?!Gemma)/, why: `T5 ${PAIRED}`, instead: [TO_EMBED, TO_WRITE] },
] as const;

export function refuseGraphless(config: JsonFields): void {
  const names = (config.list("architectures") ?? []).map(String);
  const found = GRAPHLESS.find(({ classes }) => names.some((name) => classes.test(name)));
  if (!found) return;
  throw new Unsupported(
    `it cannot be served, even as a GGUF: ${found.why}`,
    `${found.instead.join(". ")}. To keep this very model, run it with Transformers.`,
  );
}
