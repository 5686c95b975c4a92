// The line that says what is wrong.

import { byId } from "./dom.js";

const line = byId("problem", HTMLElement);
const problems = { server: "", attachment: "", request: "" };

/**
 * A problem with the server hides one with the request, since it must be mended first.
 * @param {keyof typeof problems} kind
 * @param {string} message Empty if there is no longer a problem of that kind.
 */
export function showProblem(kind, message) {
  problems[kind] = message;
  const shown = problems.server || problems.attachment || problems.request;
  // A screen reader would say it again.
  if (line.textContent !== shown) line.textContent = shown;
}
