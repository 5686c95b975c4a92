// The result of one check: pass, fault or not shown.

/** "not shown" means that the server or its model gave nothing to judge. */
export interface Verdict {
  readonly result: "pass" | "fault" | "not shown";
  readonly detail: string;
}

export const pass: Verdict = { result: "pass", detail: "" };
export const fault = (detail: string): Verdict => ({ result: "fault", detail });
export const notShown = (detail: string): Verdict => ({ result: "not shown", detail });

/** A fault if any of `cases` has one, and `absent` if there are no cases. */
export function judge<T>(cases: readonly T[], absent: string, faultsOf: (one: T) => (string | false)[]): Verdict {
  if (cases.length === 0) return notShown(absent);
  const found = [...new Set(cases.flatMap(faultsOf))].filter(Boolean);
  if (found.length === 0) return pass;
  return fault(found.slice(0, 4).join("; ") + (found.length > 4 ? `; and ${found.length - 4} more` : ""));
}
