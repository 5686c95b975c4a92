// Refuses a message with a role of the client's own, if the template would leave it out.

import { Refusal } from "../../refusal.ts";
import type { Message } from "../request.ts";

/** Renders the conversation with a numbered mark for the text of each such message, and looks for the marks. */
export function checkCustomRoles(messages: readonly Message[], render: (messages: Message[]) => string): void {
  const roles = messages.map((message) => ("customRole" in message ? message.customRole : undefined));
  if (roles.every((role) => role === undefined)) return;
  const mark = crypto.randomUUID();
  const marked = messages.map((message, at) => (roles[at] ? { ...message, text: `${mark}-${at}` } : message));
  const shown = new Set(render(marked).match(new RegExp(`${mark}-\\d+`, "g")));
  const lost = roles.findIndex((role, at) => role && !shown.has(`${mark}-${at}`));
  if (lost < 0) return;
  const role = JSON.stringify(roles[lost]?.slice(0, 80));
  const advice = 'Use "system", "developer", "user", "assistant" or "tool".';
  throw new Refusal(`The model's chat template has no role ${role}. ${advice}`, ["messages", lost, "role"]);
}
