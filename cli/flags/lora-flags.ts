// The flags for LoRA adapters.

import { ADAPTER_NAME, type AdapterRequest } from "../../engine/frontend/adapters.ts";
import { HIGHEST_RANK } from "../../models/adapters/faults.ts";
import type { Flags } from "./parser.ts";
import { integer, jsonObject } from "./readers.ts";

function loraModule(value: string): AdapterRequest {
  const [, left, right] = /^([^=]*)=(.*)$/s.exec(value) ?? [];
  const fields = value.trim().startsWith("{") ? jsonObject(value) : { name: left, path: right, base_model_name: null };
  const [name, path, base] = [fields.name, fields.path, fields.base_model_name].map((field) =>
    typeof field === "string" ? field.trim() || undefined : undefined,
  );
  if (name === undefined || path === undefined) {
    throw new Error(`must be NAME=PATH, or JSON with a "name" and a "path", not ${JSON.stringify(value)}`);
  }
  if (ADAPTER_NAME.test(name)) return { name, path, base };
  throw new Error(`needs a name of up to 256 characters, with no comma, not ${JSON.stringify(name)}`);
}

export const loraFlags = {
  "enable-lora": { kind: "switch", help: "Serve LoRA adapters beside the model. --lora-modules implies it" },
  "lora-modules": {
    kind: "list",
    value: "NAME=PATH...",
    read: loraModule,
    takesJson: true,
    clears: true,
    help: "Adapters to serve: PEFT folders, GGUF files or hub names. Or JSON with name, path and base_model_name",
  },
  "max-lora-rank": {
    kind: "value",
    value: "N",
    read: integer(1, HIGHEST_RANK),
    clears: true,
    help: "The highest rank of an adapter. It also sizes the room for those loaded later. Default: 512, and room for 64",
  },
  "max-loras": {
    kind: "value",
    value: "N",
    read: integer(1),
    clears: true,
    help: "Keep room in memory for this many adapters that are loaded later. Default: 2",
  },
  "max-cpu-loras": {
    kind: "value",
    value: "N",
    read: integer(1),
    clears: true,
    help: "Has no effect: see docs/lora.md",
  },
} as const satisfies Flags;
