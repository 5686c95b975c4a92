// Finds the flag that a word names, in any of the spellings that vLLM's parser takes.

import { SetupError } from "../../common/setup-error.ts";
import type { Flag, Flags } from "./flag.ts";
import { suggestion } from "./suggestion.ts";

export interface Spelled {
  readonly name: string;
  readonly flag: Flag;
  /** False for `--no-NAME`, and for `--disable-X` where the flag is `--enable-X`. */
  readonly isOn: boolean;
}

/** The flags that work here and that vLLM has too. */
const SHARED = new Set(
  `allowed-local-media-path allowed-media-domains allowed-origins api-key chat-template config convert
  data-parallel-size default-chat-template-kwargs disable-uvicorn-access-log download-dir enable-auto-tool-choice
  enable-expert-parallel enable-force-include-usage enable-lora enable-prefix-caching enable-prompt-tokens-details
  generation-config gpu-memory-utilization help hf-overrides hf-token host kv-cache-dtype language-model-only
  limit-mm-per-prompt log-level logging-config lora-modules max-cpu-loras max-logprobs max-lora-rank max-loras
  max-model-len max-num-active-seqs max-num-batched-tokens max-num-queued-reqs max-num-scheduled-tokens max-num-seqs
  mm-processor-cache-gb mm-processor-kwargs model override-generation-config pipeline-parallel-size pooler-config port
  quantization reasoning-config reasoning-parser return-tokens-as-token-ids revision runner scheduling-policy
  served-model-name shutdown-timeout spec-method spec-model spec-tokens speculative-config ssl-certfile ssl-keyfile
  structured-outputs-config tensor-parallel-size tokenizer tokenizer-revision tool-call-parser tool-strict-level
  trust-request-mm-kwargs uds uvicorn-log-level`.split(/\s+/),
);

/** Whether today's `vllm serve` has the flag. */
export function isVllms({ name, flag }: Pick<Spelled, "name" | "flag">): boolean {
  return flag.unserved ? !flag.retired : SHARED.has(name);
}

const OPPOSITES: Readonly<Record<string, string>> = { enable: "disable", disable: "enable" };

export function spellingsOf(flags: Flags): Map<string, Spelled> {
  const own = new Map<string, Spelled>();
  const opposites = new Map<string, Spelled>();
  for (const [name, flag] of Object.entries(flags)) {
    const on = { name, flag, isOn: true };
    const off = { name, flag, isOn: false };
    own.set(`--${name}`, on);
    if (flag.alias !== undefined) own.set(`--${flag.alias}`, on);
    if (flag.short !== undefined) own.set(`-${flag.short}`, on);
    if (!("read" in flag) || flag.clears) opposites.set(`--no-${name}`, off);
    const opposite = name.replace(/^(enable|disable)(?=-)/, (verb) => OPPOSITES[verb] ?? verb);
    if (!("read" in flag) && opposite !== name) opposites.set(`--${opposite}`, off);
  }
  return new Map([...opposites, ...own]);
}

/**
 * The spellings that begin with a word. Only vLLM's flags may be cut short, so that no flag of ours can make a
 * prefix ambiguous that vLLM takes.
 */
function completions(spellings: ReadonlyMap<string, Spelled>, word: string): [string, Spelled][] {
  return [...spellings].filter(
    ([spelling, found]) => spelling.startsWith(word) && isVllms(found) && (found.isOn || !("read" in found.flag)),
  );
}

/** The flag that a word spells in full, or that alone begins with it. */
export function lookUp(spellings: ReadonlyMap<string, Spelled>, typed: string): Spelled | undefined {
  const word = typed.replaceAll("_", "-");
  const exact = spellings.get(word);
  // vLLM has no `--no-` for a flag with a value, so there such a word is the start of a switch's.
  if (exact && (exact.isOn || !("read" in exact.flag))) return exact;
  const [only, ...others] = completions(spellings, word);
  return (others.length === 0 && only?.[1]) || exact;
}

const MOST_LISTED = 6;

/** Says why `lookUp` found nothing. */
export function unknownFlag(spellings: ReadonlyMap<string, Spelled>, typed: string): SetupError {
  const word = typed.replaceAll("_", "-");
  const begun = completions(spellings, word).map(([spelling]) => spelling);
  if (begun.length > 1) {
    const listed = begun.slice(0, MOST_LISTED).join(", ") + (begun.length > MOST_LISTED ? " and others" : "");
    return new SetupError(`Unknown flag ${typed}. It is the start of ${listed}. Write the whole name.`);
  }
  if (SHARED.has(word.slice(2))) return new SetupError(`Unknown flag ${typed}. It is a flag of serve. See --help.`);
  const long = word.replace(/^-+/, "--").toLowerCase();
  const names = [...spellings]
    .filter(([name, { flag }]) => name.startsWith("--") && !flag.unserved)
    .map(([name]) => name);
  // `--max-model-length` is three edits from its flag.
  const stem = names.find((name) => long.startsWith(name) && /^[a-z]{1,4}$/.test(long.slice(name.length)));
  const hint = suggestion(long, names, Math.min(2, (long.length - 2) / 2)) || (stem ? ` Did you mean ${stem}?` : "");
  return new SetupError(`Unknown flag ${typed}.${hint} See --help.`);
}
