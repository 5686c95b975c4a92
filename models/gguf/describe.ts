// Reads a GGUF model's chat template, sampling defaults and pooling.

import { existsSync } from "node:fs";
import { SetupError } from "../../common/setup-error.ts";
import { joinTemplates } from "../metadata/join-templates.ts";
import type { ModelFile } from "../metadata/model-file.ts";
import { readSampling } from "../metadata/sampling-keys.ts";
import { partsOf } from "./choose.ts";
import { TENSOR_TYPES, type TensorType } from "./format.ts";
import { readPooling } from "./pooling.ts";
import { type GgufHeader, readGgufHeader } from "./read.ts";
import { readSpeech } from "./speech.ts";

export interface GgufModel {
  readonly model: ModelFile;
  readonly metadata: GgufHeader["metadata"];
  readonly tensors: GgufHeader["tensors"];
  /** A quantised type that it uses, if there is one. */
  readonly packedType: TensorType | undefined;
}

/** Checks that all of a GGUF model is there, and reads its metadata. */
export function describeGguf(path: string): GgufModel {
  const parts = partsOf(path);
  const missing = parts.find((part) => !existsSync(part));
  if (missing) {
    throw new SetupError(`${missing} is missing. All ${parts.length} parts of the model must be in one folder.`);
  }
  const headers = parts.map((part) => readGgufHeader(part));
  const { metadata } = headers[0] as GgufHeader;
  const tensors = headers.flatMap((header) => header.tensors);
  const pooling = readPooling(path, { metadata, tensors });
  const speech = readSpeech(path, { metadata });
  const text = (key: string): string | undefined => metadata.get(key)?.toString();
  // Seven digits undo the storage as a 32-bit float, which turns 0.6 into 0.60000002.
  const decimal = (value: unknown): number | undefined =>
    typeof value === "number" ? Number(value.toPrecision(7)) : undefined;
  return {
    model: {
      path: parts[0],
      samplingDefaults: readSampling(({ gguf }) => decimal(metadata.get(gguf))),
      endTokens: [],
      chatTemplate: joinTemplates(text("tokenizer.chat_template"), text("tokenizer.chat_template.tool_use")),
      ...(pooling && { pooling }),
      ...(speech && { speech }),
    },
    metadata,
    tensors,
    packedType: tensors.find(({ type }) => TENSOR_TYPES[type].weights > 1)?.type,
  };
}
