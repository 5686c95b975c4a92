// An error with an HTTP status and the field at fault, and the translation of an engine's Refusal into one.

import { Refusal } from "../../engine/refusal.ts";
import { BY_FIELD, type Reason, reasonOf } from "./reasons.ts";

export type Path = readonly PropertyKey[];

/** A failure as a client hears of it. Each dialect puts it in its own envelope. */
export class ApiError extends Error {
  /** The request field at fault, such as `messages[0].content`. */
  readonly param: string | undefined;
  readonly code: string | undefined;
  /** For the log and the metrics. The client never sees it. */
  readonly reason: Reason;

  constructor(
    readonly status: number,
    message: string,
    { path = [], code, reason, cause }: { path?: Path; code?: string; reason?: Reason; cause?: unknown } = {},
  ) {
    const param = spellPath(path);
    // Clients match the wording of errors that have a code, some from the first word.
    super(param === "" || code ? message : `${param}: ${message}`, { cause });
    this.param = param === "" ? undefined : param;
    this.code = code;
    this.reason = reason ?? reasonOf(status, code);
  }
}

/** nginx's status for a request whose client went away. It is only ever logged. */
export const CLIENT_LEFT = 499;

export const invalid = (path: Path, message: string, reason?: Reason): ApiError =>
  new ApiError(400, message, { path, reason });

/** A client's value in a message, short enough to read. */
export function quoted(value: unknown): string {
  const text = JSON.stringify(value) ?? "nothing";
  return text.length > 80 ? `${text.slice(0, 80).toWellFormed()}…` : text;
}

function spellPath(path: Path): string {
  const steps = path.map((step) => (typeof step === "number" ? `[${step}]` : `.${String(step).slice(0, 80)}`));
  return steps.join("").replace(/^\./, "");
}

/** Runs engine work, and names the field of any Refusal in a dialect's words. */
export async function respelling<T>(spell: (field: Refusal["field"]) => Path, work: () => T | Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    const code = error.code === "invalid" ? undefined : error.code;
    const reason = code ? undefined : BY_FIELD[error.field[0] ?? ""];
    throw new ApiError(400, error.message, { path: spell(error.field), code, reason, cause: error });
  }
}
