// vLLM's flags for logging, as the flags of ours that they amount to. A value that cannot be used only warns.

import type { Flags, Values } from "./flag.ts";
import { jsonObject } from "./readers.ts";

const isQuiet = (level: unknown): boolean => /^(warning|error|critical)$/i.test(String(level).trim());

/** `undefined` leaves the flag to the config file. */
const quietAt = (level: unknown) => ({ "disable-uvicorn-access-log": isQuiet(level) || undefined });

const level = { kind: "value", value: "LEVEL", read: String, implies: quietAt } as const;

export const logFlags = {
  "log-level": { ...level, help: "WARNING and above write no line for each request. Start-up lines and faults stay" },
  "uvicorn-log-level": { ...level, help: "The same" },
  "logging-config": {
    kind: "value",
    value: "JSON",
    read: jsonObject,
    implies: ({ log_level, formatter }: Record<string, unknown>) => ({
      ...quietAt(log_level),
      "log-format": formatter === "json" ? "json" : undefined,
    }),
    help: `Its log_level is --log-level, and a formatter of json is --log-format json`,
  },
} as const satisfies Flags;

export function logWarnings(values: Values<typeof logFlags>): string[] {
  const { log_level: inConfig, formatter: _, ...others } = values["logging-config"] ?? {};
  const levels = [
    ["--log-level", values["log-level"]],
    ["--uvicorn-log-level", values["uvicorn-log-level"]],
    ["--logging-config.log_level", inConfig ?? undefined],
  ];
  return [
    ...levels
      .filter(([, level = "info"]) => !isQuiet(level) && String(level).trim().toLowerCase() !== "info")
      .map(
        ([flag, level]) => `${flag} ${JSON.stringify(level)} has no effect. PLUMBLINE_LOG=debug shows libllama's log`,
      ),
    ...Object.keys(others).map((key) => `--logging-config: ${JSON.stringify(key)} has no effect`),
  ];
}
