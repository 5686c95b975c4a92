// `plumbline chat` on a pseudo-terminal, which util-linux's `script` provides.

import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { readdirSync, readFileSync } from "node:fs";
import { test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { scriptedModel } from "../../support/scripted-model.ts";
import { ONE_CPU_THREAD, plumblineCommand, SLOW } from "../../support/server.ts";
import { call, thought } from "../../support/template.ts";
import { cleanEnv, DONE, delta, finish, saying, startMock } from "../client/mock.ts";

const [CTRL_C, CTRL_D, UP, LEFT] = ["\x03", "\x04", "\x1b[A", "\x1b[D"];
const pasted = (text) => `\x1b[200~${text}\x1b[201~`;

/** Afterwards the shell prints the status, and the terminal's modes. */
function onTerminal(words, env) {
  const line = [...plumblineCommand(), "chat", ...words].map((word) => `'${word}'`).join(" ");
  const command = `stty cols 80; ${line}; echo status=$?; stty -a`;
  const child = spawn("script", ["-qc", command, "/dev/null"], { env: { ...cleanEnv, SHELL: "/bin/sh", ...env } });
  let [screen, read, isOver] = ["", 0, false];
  child.stdout.setEncoding("utf8").on("data", (text) => (screen += text));
  const closed = once(child, "close").then(() => (isOver = true));
  return {
    /** Waits for `text`, and then types. */
    async on(text, keys = "") {
      for (const limit = Date.now() + 60_000; !screen.includes(text, read); await sleep(5)) {
        assert.ok(!isOver && Date.now() < limit, `no ${JSON.stringify(text)} in ${JSON.stringify(screen.slice(read))}`);
      }
      read = screen.indexOf(text, read) + text.length;
      child.stdin.write(keys);
    },
    async end(status) {
      await closed;
      assert.match(screen, new RegExp(`status=${status}\\b.* icanon.* echo `, "s"));
      assert.ok(screen.lastIndexOf("[?2004l") > screen.lastIndexOf("[?2004h"));
      return screen;
    },
    [Symbol.dispose]: () => child.kill(),
  };
}

const contents = ({ body }) => body.messages.map(({ content }) => content);

test("editing, history, a paste of several lines, Alt-Enter and /clear", SLOW, async () => {
  using mock = await startMock((_body, _response, number) => delta({ reasoning: "Hm" }) + saying(`Reply ${number}`));
  using terminal = onTerminal([mock.url, "--system-prompt", "S"], { NO_COLOR: "1" });
  await terminal.on("> ", `hélo${LEFT}l\r`);
  await terminal.on("│ Hm\r\n\r\nReply 1");
  await terminal.on("> ", `${UP}!\r`);
  await terminal.on("Reply 2");
  await terminal.on("> ", `thrown away${CTRL_C}/clear\rsee ${pasted("a\r\n\tb\r\r/exit\r")}c\x1b\rd\r`);
  await terminal.on("Reply 3");
  await terminal.on("> ", CTRL_D);
  assert.doesNotMatch(await terminal.end(0), /\[\d+m/);
  assert.deepEqual(mock.requests.map(contents), [
    ["S", "héllo"],
    ["S", "héllo", "Reply 1", "héllo!"],
    ["S", "see a\n\tb\n\n/exit\nc\nd"],
  ]);
});

test("Ctrl-C stops a reply and keeps its text, and an error leaves the history sound", SLOW, async () => {
  const left = Promise.withResolvers();
  using mock = await startMock((_, response, number) => {
    if (number === 1) response.on("close", left.resolve).write(delta({ content: "Half" }));
    else if (number === 2) response.write(delta({ reasoning: "Ponder" }));
    else if (number === 3) response.writeHead(400).end('{"error": {"message": "Too long"}}');
    else return saying("Fine");
  });
  using terminal = onTerminal([mock.url]);
  await terminal.on("> ", "one\r");
  await terminal.on("Half", CTRL_C);
  await left.promise;
  await terminal.on("> ", "two\r");
  await terminal.on("\x1b[2mPonder", CTRL_C);
  await terminal.on("> ", "three\r");
  await terminal.on("HTTP 400: Too long", "four\r");
  await terminal.on("Fine", "/exit\r");
  await terminal.end(0);
  assert.deepEqual(contents(mock.requests[3]), ["one", "Half", "four"]);
});

test("each call gets a typed result, and the thought goes back in its own field", SLOW, async () => {
  const calls = ["f", "g"].map((name) => ({ id: name, type: "function", function: { name, arguments: "{}" } }));
  const calling = delta({ reasoning_content: "Hm", tool_calls: calls.map((each, index) => ({ index, ...each })) });
  using mock = await startMock((_body, _response, number) =>
    number === 1 ? calling + finish("tool_calls") + DONE : saying("Done"),
  );
  using terminal = onTerminal([mock.url, "--tools", '[{"name": "f"}, {"name": "g"}]']);
  await terminal.on("> ", "go\r");
  await terminal.on("Result of f: ", "18 C\r");
  await terminal.on("Result of g: ", "\r");
  await terminal.on("Done", CTRL_D);
  await terminal.end(0);
  assert.deepEqual(mock.requests[1].body.messages.slice(1), [
    { role: "assistant", content: "", reasoning_content: "Hm", tool_calls: calls },
    { role: "tool", tool_call_id: "f", content: "18 C" },
    { role: "tool", tool_call_id: "g", content: "" },
  ]);
});

/** The processes whose environment has the mark, with their command lines. */
function marked(mark) {
  return readdirSync("/proc").flatMap((pid) => {
    try {
      const isMarked = readFileSync(`/proc/${pid}/environ`, "utf8").includes(mark);
      return isMarked ? [{ pid: Number(pid), words: readFileSync(`/proc/${pid}/cmdline`, "utf8").split("\0") }] : [];
    } catch {
      return [];
    }
  });
}

test("a model of its own thinks and calls, and its engine ends with the command", SLOW, async () => {
  const model = await scriptedModel({ script: thought("Hm.") + call("f", { city: "Oslo" }) });
  try {
    for (const [signal, status] of [
      [undefined, 0],
      ["SIGTERM", 143],
    ]) {
      const MARK = `chat-test-${process.pid}-${status}`;
      const tool = '{"name": "f", "parameters": {"type": "object", "properties": {"city": {"type": "string"}}}}';
      using terminal = onTerminal([model.path, ...ONE_CPU_THREAD, "--tools", tool], { MARK, NO_COLOR: "1" });
      await terminal.on("> ", "go\r");
      await terminal.on('│ Hm.\r\n→ f({"city":"Oslo"})');
      await terminal.on("Result of f: ", "18 C\r");
      await terminal.on("Result of f: ", signal ? "" : CTRL_D);
      if (signal) process.kill(marked(MARK).find(({ words }) => words.includes("chat")).pid, signal);
      await terminal.end(status);
      while (marked(MARK).length > 0) await sleep(20);
    }
  } finally {
    model.remove();
  }
});
