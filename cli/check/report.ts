// Prints the verdicts as a table.

import { printable } from "../client/printable.ts";
import type { Verdict } from "./verdict.ts";

export interface Row extends Verdict {
  readonly title: string;
}

const RESULT_WIDTH = "not shown  ".length;

/** The verdicts as a table for a terminal of `columns`, and then their totals. */
export function report(rows: readonly Row[], columns: number): string {
  const titleWidth = Math.max(...rows.map(({ title }) => title.length)) + 2;
  const room = Math.max(30, columns - titleWidth - RESULT_WIDTH);
  const wrap = new RegExp(`\\S.{0,${room - 1}}(?= |$)|\\S{${room}}`, "gu");
  function line(title: string, result: string, detail: string): string {
    const wrapped = (printable(detail).match(wrap) ?? []).join(`\n${" ".repeat(titleWidth + RESULT_WIDTH)}`);
    return (title.padEnd(titleWidth) + result.padEnd(RESULT_WIDTH) + wrapped).trimEnd();
  }
  const count = (result: Verdict["result"]): number => rows.filter((row) => row.result === result).length;
  return [
    line("Check", "Result", "Detail"),
    ...rows.map(({ title, result, detail }) => line(title, result === "fault" ? "FAULT" : result, detail)),
    "",
    `${count("pass")} passed, ${count("fault")} with faults, ${count("not shown")} not shown.`,
  ].join("\n");
}
