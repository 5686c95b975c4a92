// The flags for adding and removing models while the server runs.

import { realpathSync, statSync } from "node:fs";
import type { Flags } from "./parser.ts";
import { items, path } from "./readers.ts";
import { accessFlags } from "./server-flags.ts";

function folder(value: string): string {
  const place = path(value);
  if (statSync(place, { throwIfNoEntry: false })?.isDirectory()) return realpathSync(place);
  throw new Error(`must name folders that exist, not ${JSON.stringify(value)}`);
}

/** In lower case, since the hub's names match in any. */
function owners(value: string): string[] {
  return items(value).map((item) => {
    const owner = item.replace(/\/\*?$/, "");
    if (/^\w[\w.-]*$/.test(owner)) return owner;
    throw new Error(`must be owners on the hub such as Qwen, not ${JSON.stringify(item)}`);
  });
}

export const adminFlags = {
  "admin-key": {
    ...accessFlags["api-key"],
    help: "Turns on /admin/models, which adds and removes models, for requests with one of these",
  },
  "admin-key-file": { ...accessFlags["api-key-file"], help: "The same, from a file like that of --api-key-file" },
  "allowed-model-folders": {
    kind: "list",
    value: "FOLDER...",
    read: folder,
    help: "An admin may add the models under these. Default: none",
  },
  "allowed-model-owners": {
    kind: "list",
    value: "OWNER...",
    read: owners,
    help: "An admin may add these owners' models from the hub. Default: none",
  },
} as const satisfies Flags;
