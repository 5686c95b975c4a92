// The fixed words for why a request failed, for the log and the metrics. docs/log.md explains each.

// biome-ignore format: a line for each kind
export const REASONS = [
  "missing_key", "wrong_key", "host_not_allowed", "origin_not_allowed",
  "unknown_route", "wrong_method", "malformed_path",
  "malformed_json", "malformed_form", "body_too_large", "body_too_complex", "body_compressed", "body_cut_short",
  "missing_field", "wrong_type", "out_of_range", "unsupported_field", "invalid_field",
  "model_not_found", "previous_response_not_found", "not_found",
  "model_not_allowed", "model_name_taken", "model_not_loaded", "model_loading", "model_removed",
  "context_length_exceeded", "prompt_refused", "tools_refused", "format_refused", "sound_refused",
  "queue_full", "request_too_large", "client_stalled", "client_left",
  "shutting_down", "engine_unavailable", "probe_timeout", "probe_failed",
  "disk_full", "disk_unavailable", "internal_error",
  "refused",
] as const;
export type Reason = (typeof REASONS)[number];

const BY_STATUS: Readonly<Record<number, Reason>> = {
  400: "invalid_field",
  404: "not_found",
  405: "wrong_method",
  413: "body_too_large",
  415: "body_compressed",
  499: "client_left",
  500: "internal_error",
  503: "engine_unavailable",
};

/** For an error that states none. */
export const reasonOf = (status: number, code: string | undefined): Reason =>
  REASONS.find((reason) => reason === code) ?? BY_STATUS[status] ?? "refused";

/** For an engine's Refusal, by the first step of its field. */
export const BY_FIELD: Readonly<Record<string | number, Reason>> = {
  messages: "prompt_refused",
  ending: "prompt_refused",
  inputs: "prompt_refused",
  templateArguments: "prompt_refused",
  tools: "tools_refused",
  toolChoice: "tools_refused",
  format: "format_refused",
  sound: "sound_refused",
};
