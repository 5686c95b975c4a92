// The flags for images. Those read as plain text are checked in cli/startup/media-settings.ts, where a fault only warns.

import type { Flags } from "./parser.ts";
import { items } from "./readers.ts";

/** Each as `host` or `host:port`, spelled as in a parsed URL. */
function domains(value: string): string[] {
  if (items(value).length === 0) throw new Error("is empty, which would allow every public host. Name one");
  return items(value).map((item) => {
    const bare = item.replace(/^\w+:\/\/|\/$/g, "");
    // The URL parser would drop port 80.
    const [, host = bare, port] = /^(\[.*\]|[^:]*):(\d{1,5})$/.exec(bare) ?? [];
    const url = URL.parse(`http://${host.includes(":") && !host.startsWith("[") ? `[${host}]` : host}`);
    if (url && url.href === `http://${url.hostname}/` && !/^\.|\*/.test(url.hostname)) {
      return url.hostname.replace(/\.$/, "") + (port ? `:${Number(port)}` : "");
    }
    throw new Error(
      `must be whole host names such as images.example.com, with no * or path, not ${JSON.stringify(item)}`,
    );
  });
}

export const mediaFlags = {
  "language-model-only": { kind: "switch", help: "Serve text alone, and neither fetch nor load the vision tower" },
  "limit-mm-per-prompt": {
    kind: "value",
    value: "JSON",
    read: String,
    help: `The most images in a prompt, such as '{"image": 4}'. 0 is --language-model-only. Default: 999`,
  },
  "mm-processor-kwargs": {
    kind: "value",
    value: "JSON",
    read: String,
    help: `Settings to lay over the image processor's, such as '{"max_pixels": 1003520}'`,
  },
  "trust-request-mm-kwargs": {
    kind: "switch",
    help: "Let a request send mm_processor_kwargs. On unless --no-trust-request-mm-kwargs",
  },
  "mm-processor-cache-gb": {
    kind: "value",
    value: "GIB",
    read: String,
    help: "Host memory for images that have been encoded. Default: 1/16 of what is free, up to 4",
  },
  "allowed-media-domains": {
    kind: "list",
    value: "HOST...",
    read: domains,
    help: "Fetch images only from these hosts, even at private addresses. Default: any public host",
  },
  "allowed-local-media-path": {
    kind: "value",
    value: "FOLDER",
    read: String,
    help: "Let file: URLs name images under this folder",
  },
} as const satisfies Flags;
