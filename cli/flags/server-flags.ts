// The flags for where the server listens, and who may use it.

import { readKeyFile } from "./key-file.ts";
import type { Flags } from "./parser.ts";
import { decimal, fileText, integer, items, jsonObject, oneOf, path, text } from "./readers.ts";

/** No message repeats the key. */
export function apiKey(value: string): string {
  if (/^[ -~]+$/.test(text(value))) return value.trim();
  throw new Error("holds a character that is not printable ASCII, which clients cannot send in a header");
}

function origins(value: string): string[] {
  return items(value).map((item) => {
    if (item === "*" || item === "null") return item;
    const url = URL.parse(item);
    if (url?.host && !url.host.includes("*")) return `${url.protocol}//${url.host}`;
    throw new Error(`must be origins such as http://localhost:3000, or * alone, not ${JSON.stringify(item)}`);
  });
}

function hosts(value: string): string[] {
  return items(value).map((item) => {
    const name = URL.parse(item.includes("://") ? item : `http://${item}`)?.hostname;
    if (item === "*") return item;
    if (name && !name.includes("*")) return name;
    throw new Error(`must be host names such as llm.example.com, or * alone, not ${JSON.stringify(item)}`);
  });
}

export const serverFlags = {
  config: {
    kind: "value",
    value: "FILE",
    read: fileText,
    help: "vLLM's YAML, with flags as its keys. The command line overrides it",
  },
  host: {
    kind: "value",
    value: "ADDRESS",
    read: (value: string): string => text(value).replace(/^\[(.*)\]$/, "$1"),
    help: "Default: 127.0.0.1. 0.0.0.0 lets other machines in",
  },
  port: { kind: "value", value: "PORT", read: integer(0, 65_535), help: "Default: 8000. 0 picks a free one" },
  uds: {
    kind: "value",
    value: "PATH",
    read: path,
    help: "Listen on this Unix socket, in place of a host and port",
  },
  "max-num-queued-reqs": {
    kind: "value",
    value: "N",
    read: integer(1),
    help: "The most requests running or waiting. More get a 503. Default: 4096",
  },
  "max-request-memory": {
    kind: "value",
    value: "MIB",
    read: integer(16),
    help: "The most memory that requests hold while they wait and run. Default: 1/48 of all, and at least 128",
  },
  "stall-timeout": {
    kind: "value",
    value: "SECONDS",
    read: decimal(0, 86_400),
    help: "End a request whose upload or reader stands still for this long. 0 never does. Default: 60",
  },
  "shutdown-timeout": {
    kind: "value",
    value: "SECONDS",
    read: decimal(0, 86_400),
    help: "How long requests may run on after SIGTERM. Default: 25",
  },
  "log-format": { kind: "value", value: "FORMAT", read: oneOf("plain", "json"), help: "plain (default) or json" },
  "disable-uvicorn-access-log": { kind: "switch", help: "Write no line for each request" },
  "per-model": {
    kind: "value",
    value: "JSON",
    read: jsonObject,
    help: `Flags for one of several models, such as '{"MODEL": {"max-model-len": 512}}'`,
  },
} as const satisfies Flags;

export const accessFlags = {
  "api-key": {
    kind: "list",
    value: "KEY...",
    read: apiKey,
    help: "Every route but the health checks and /metrics needs one of these. Default: VLLM_API_KEY",
  },
  "api-key-file": {
    kind: "value",
    value: "FILE",
    read: readKeyFile,
    help: "Keys, one a line, each perhaps followed by # and a name. It is read again when it changes",
  },
  "enable-key-metrics": {
    kind: "switch",
    help: "Count tokens by the name of their key in /metrics, which needs no key",
  },
  "ssl-certfile": { kind: "value", value: "FILE", read: fileText, help: "Serve HTTPS with this PEM certificate chain" },
  "ssl-keyfile": {
    kind: "value",
    value: "FILE",
    read: fileText,
    help: "Its PEM private key. Default: the one in the certificate's file",
  },
  "allowed-origins": {
    kind: "list",
    value: "ORIGIN...",
    read: origins,
    help: "Web pages that may call the server, or *. Default: only its own",
  },
  "allowed-hosts": {
    kind: "list",
    value: "NAME...",
    read: hosts,
    help: "Host names to answer to besides localhost. Default: none on loopback with no key, otherwise any",
  },
} as const satisfies Flags;
