// A conversation at a terminal: takes turns with the model, and asks the user for the result of each call.

import { printable } from "../client/printable.ts";
import { ask, type Chat, type Message } from "./ask.ts";
import { CANCELLED, CLOSED, type Keyboard } from "./keyboard.ts";

/**
 * Runs until the model has answered, and gives the new history. An exchange that fails, or is stopped before there is
 * any answer, is left out whole, since templates insist on turns that alternate and on a result for each call.
 */
async function exchange(chat: Chat, keyboard: Keyboard, history: Message[], content: string): Promise<Message[]> {
  const messages = [...history, { role: "user", content }];
  const abandon = (): Message[] => {
    chat.transcript.note("That message is left out of the conversation.");
    return history;
  };
  for (;;) {
    const { end, message, calls } = await ask(chat, messages, keyboard.nextInterrupt());
    if (end === "stopped") chat.transcript.note("Stopped.");
    if (end === "failed" || (end !== "whole" && message.content === "")) return abandon();
    messages.push(message);
    if (calls.length === 0) return messages;
    for (const { id, name } of calls) {
      const result = await keyboard.read(`Result of ${printable(name.slice(0, 64))}: `);
      if (typeof result !== "string") return result === CLOSED ? history : abandon();
      messages.push({ role: "tool", tool_call_id: id, content: result });
    }
  }
}

export async function converse(chat: Chat, keyboard: Keyboard): Promise<void> {
  let history: Message[] = [];
  for (let typed = await keyboard.read("> "); typed !== CLOSED; typed = await keyboard.read("> ")) {
    if (typed === CANCELLED) chat.transcript.note("Ctrl-D leaves.");
    else if (typed.trim() === "/exit") return;
    else if (typed.trim() === "/clear") {
      history = [];
      chat.transcript.note("This is a new conversation.");
    } else if (typed.trim() !== "") {
      history = await exchange(chat, keyboard, history, typed.trimEnd());
      chat.transcript.note("");
    }
  }
}
