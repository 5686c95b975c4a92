// Reads the hub's address, token and cache folder from the environment.
// The variables of Python's huggingface_hub, with its defaults.

import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { expandHome } from "../files/disk.ts";
import { readText } from "../files/json-fields.ts";

function variable(...names: string[]): string | undefined {
  return names.map((name) => process.env[name]?.trim()).find(Boolean);
}

function pathVariable(...names: string[]): string | undefined {
  const path = variable(...names);
  return path && resolve(expandHome(path));
}

function hubHome(): string {
  return pathVariable("HF_HOME") ?? join(pathVariable("XDG_CACHE_HOME") ?? join(homedir(), ".cache"), "huggingface");
}

export function hubCache(): string {
  return pathVariable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") ?? join(hubHome(), "hub");
}

export function hubEndpoint(): string {
  const endpoint = variable("HF_ENDPOINT") ?? "https://huggingface.co";
  if (/^https?:\/\//.test(endpoint) && URL.canParse(endpoint)) return endpoint.replace(/\/+$/, "");
  throw new SetupError(`HF_ENDPOINT is ${endpoint}, and must be a URL that starts with https:// or http://.`);
}

export function hubToken(): string | undefined {
  const file = pathVariable("HF_TOKEN_PATH") ?? join(hubHome(), "token");
  const token = variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN") ?? (existsSync(file) ? readText(file).trim() : "");
  if (/^[!-~]*$/.test(token)) return token || undefined;
  throw new SetupError(`The token in HF_TOKEN or ${file} has a space or an unusual character in it. Copy it again.`);
}

export function isOffline(): boolean {
  return /^(1|on|yes|true)$/i.test(variable("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE") ?? "");
}

/** How long the hub may stay silent before a request is given up and tried again. */
export function silenceLimitMs(): number {
  const seconds = Number(variable("HF_HUB_DOWNLOAD_TIMEOUT"));
  return 1000 * (seconds > 0 ? Math.min(seconds, 86_400) : 15);
}
