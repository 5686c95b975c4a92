// Reads the hub's address, token and cache folder from the environment.
// The variables of Python's huggingface_hub, with its defaults.

import { AsyncLocalStorage } from "node:async_hooks";
import { existsSync } from "node:fs";
import { homedir } from "node:os";
import { join, resolve } from "node:path";
import { SetupError } from "../../common/setup-error.ts";
import { expandHome } from "../files/disk.ts";
import { readText } from "../files/json-fields.ts";

/** What one model's flags say, in place of the environment. */
export interface HubSettings {
  /** `true` is the saved token, even where it would not be sent unasked. */
  readonly token?: string | true;
  readonly cache?: string;
  /** Whether a request that fails is given up at once. */
  readonly triesOnce?: boolean;
  /** Whether `cache` is about to be thrown away, so that no download into it is recorded. */
  readonly isScratch?: boolean;
  log?(line: string): void;
}

const scope = new AsyncLocalStorage<HubSettings>();

export function hubSettings(): HubSettings {
  return scope.getStore() ?? {};
}

/** The settings hold for `work` and all that it starts, and for nothing else. */
export function withHubSettings<T>(settings: HubSettings, work: () => T): T {
  return scope.run({ ...hubSettings(), ...settings }, work);
}

function isOn(...names: string[]): boolean {
  return /^(1|on|yes|true)$/i.test(variable(...names) ?? "");
}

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
  const { cache } = hubSettings();
  if (cache !== undefined) return resolve(cache);
  return pathVariable("HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE") ?? join(hubHome(), "hub");
}

export function hubEndpoint(): string {
  const endpoint = variable("HF_ENDPOINT") ?? "https://huggingface.co";
  if (/^https?:\/\//.test(endpoint) && URL.canParse(endpoint)) return endpoint.replace(/\/+$/, "");
  throw new SetupError(`HF_ENDPOINT is ${endpoint}, and must be a URL that starts with https:// or http://.`);
}

/** As in huggingface_hub, this holds back HF_TOKEN as well as the saved token. */
export function sendsOnlyGivenToken(): boolean {
  return isOn("HF_HUB_DISABLE_IMPLICIT_TOKEN");
}

export function hubToken(): string | undefined {
  const { token: asked } = hubSettings();
  if (asked === undefined && sendsOnlyGivenToken()) return undefined;
  const given = asked === true ? undefined : asked;
  const file = pathVariable("HF_TOKEN_PATH") ?? join(hubHome(), "token");
  const token =
    given ?? variable("HF_TOKEN", "HUGGING_FACE_HUB_TOKEN") ?? (existsSync(file) ? readText(file).trim() : "");
  if (/^[!-~]*$/.test(token)) return token || undefined;
  const place = given === undefined ? `HF_TOKEN or ${file}` : "--hf-token";
  throw new SetupError(`The token in ${place} has a space or an unusual character in it. Copy it again.`);
}

export function isOffline(): boolean {
  return isOn("HF_HUB_OFFLINE", "TRANSFORMERS_OFFLINE");
}

/** How long the hub may stay silent before a request is given up and tried again. */
export function silenceLimitMs(): number {
  const seconds = Number(variable("HF_HUB_DOWNLOAD_TIMEOUT"));
  return 1000 * (seconds > 0 ? Math.min(seconds, 86_400) : 15);
}
