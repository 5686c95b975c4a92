// The parts of the doctor's report, and how they are printed.

import { printable } from "../client/printable.ts";

export interface Section {
  readonly title: string;
  /** A row without a text is left out. */
  readonly rows: readonly (readonly [label: string, text: string | undefined])[];
  /** Each says what is wrong, and what to do. */
  readonly problems?: readonly (string | false | undefined)[];
}

/** A part that cannot be read should not cost the rest of the report. */
export function section(title: string, examine: () => Omit<Section, "title">): Section {
  try {
    return { title, ...examine() };
  } catch (error) {
    const problem = `${title} could not be examined (${(error as Error).message}). Check that path and its permissions`;
    return { title, rows: [], problems: [problem] };
  }
}

export function problemsOf(sections: readonly Section[]): string[] {
  return [...new Set(sections.flatMap(({ problems = [] }) => problems.filter((each) => typeof each === "string")))];
}

export function reportText(sections: readonly Section[]): string {
  const parts = sections.map(({ title, rows }) => {
    const shown = rows.filter(([, text]) => text);
    const width = Math.max(15, ...shown.map(([label]) => label.length));
    const lines = shown.map(([label, text]) => `  ${label.padEnd(width)} ${text}`);
    return lines.length > 0 ? [title, ...lines, ""] : [];
  });
  const problems = problemsOf(sections).map((problem) => `  - ${problem.replace(/\.$/, "")}.`);
  const verdict = problems.length > 0 ? ["Problems", ...problems] : ["No problems found."];
  return [...parts.flat(), ...verdict].map(printable).join("\n");
}
