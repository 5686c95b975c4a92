// Real coding agents, set up as docs/clients.md says, each finish a tool loop. run.sh installs them and runs this.

import assert from "node:assert/strict";
import { test } from "node:test";
import { fileURLToPath } from "node:url";
import { cuesOf } from "../../support/scripted-model.ts";
import { SLOW, startScripted } from "../../support/server.ts";
import { call, TEMPLATE, thought } from "../../support/template.ts";
import { workspace } from "./workspace.ts";

const ANSWER = "It is sunny in Zürich.";
const CITY = { city: "Zürich" };

/** Here a byte is a token, so tools are cut short to keep the prompt within the context that the recipes state. */
const MODEL = { contextLength: 40_960, template: TEMPLATE.replace("(tool | tojson)", "(tool | tojson)[:300]") };

/** The model moves on only when a step's cue reaches its prompt. A tool that is not on offer is masked. */
const STEPS = ["first", "afterTool", "third", "last"];
const cue = cuesOf(STEPS);

/** Serves a model that says `turns`, one for each of STEPS, and gives `act` a workspace made from the recipe. */
async function withAgent(heading, turns, act) {
  const scripts = Object.fromEntries(STEPS.map((step, index) => [step, thought("Next.") + turns[index]]));
  const server = await startScripted(scripts, ["--served-model-name", "Qwen/Qwen3-0.6B"], MODEL);
  const space = await workspace(heading, server.url);
  const program = fileURLToPath(new URL("mcp-server.ts", import.meta.url));
  space.write("note.txt", `Sunny${cue.last}.\n`);
  try {
    await act({
      ...space,
      mcp: [process.execPath, program, space.pathOf("calls.jsonl"), `Read the note${cue.third}.`],
      async assertAnswers(command) {
        const { status, out, log } = await space.run(command);
        const report = `${log}\n${server.log()}`;
        assert.deepEqual([status, out.trim().split("\n").at(-1)], [0, ANSWER], `${out}\n${report}`);
        assert.doesNotMatch(server.log(), /POST \S+ [45]\d\d/);
        assert.doesNotMatch(log, /assumes a context window/);
      },
      assertOneMcpCall: () => assert.deepEqual(JSON.parse(space.read("calls.jsonl")), CITY),
    });
  } finally {
    space.remove();
    await server.stop();
  }
}

const CLAUDE = "claude -p Weather? --disallowedTools WebSearch";

test("Claude Code searches for an MCP tool, calls it, and runs a command", SLOW, () => {
  const turns = [
    call("ToolSearch", { query: "select:mcp__sky__weather" }),
    call("mcp__sky__weather", CITY),
    call("Bash", { command: "cat note.txt" }),
    ANSWER,
  ];
  return withAgent("Claude Code", turns, async ({ write, mcp: [command, ...args], ...agent }) => {
    write("mcp.json", JSON.stringify({ mcpServers: { sky: { command, args } } }));
    await agent.assertAnswers(`${CLAUDE} --mcp-config mcp.json --allowedTools mcp__sky__weather`);
    agent.assertOneMcpCall();
  });
});

test("Claude Code's aliases all reach the served model, and another name fails as the page says", SLOW, () =>
  withAgent("Claude Code", Array(4).fill(ANSWER), async ({ run, assertAnswers }) => {
    for (const alias of ["opus", "sonnet", "haiku"]) await assertAnswers(`${CLAUDE} --tools Read --model ${alias}`);
    assert.match((await run(`${CLAUDE} --model claude-sonnet-4-5`)).out, /There's an issue with the selected model/);
  }),
);

const CODEX = "codex exec --skip-git-repo-check -c analytics.enabled=false -c features.plugins=false";

function codexLoop(first, edit) {
  const turns = [first, call("weather", CITY), call("exec_command", { cmd: "cat note.txt" }), ANSWER];
  return withAgent("Codex CLI", turns, async ({ read, write, mcp: [command, ...args], ...agent }) => {
    const settings = Object.entries({ command, args, default_tools_approval_mode: "approve" });
    const lines = settings.map(([key, value]) => `${key} = ${JSON.stringify(value)}`);
    write("~/.codex/config.toml", [edit(read("~/.codex/config.toml")), "[mcp_servers.sky]", ...lines].join("\n"));
    await agent.assertAnswers(`${CODEX} Weather?`);
    agent.assertOneMcpCall();
  });
}

test("Codex CLI searches for an MCP tool, calls it, and runs a command", SLOW, () =>
  codexLoop(call("tool_search", { query: "weather" }), (config) => config),
);

test("Codex CLI with no catalog calls an MCP tool without a search", SLOW, () =>
  codexLoop(call("exec_command", { cmd: "ls" }), (config) =>
    config.replace(/model_catalog_json.*/, "model_context_window = 40960"),
  ),
);

test("Codex CLI, as for OpenAI's own models, sends tools as an item and messages between agents", SLOW, () => {
  const turns = [
    call("spawn_agent", { task_name: "sky", fork_turns: "none", message: `Look up${cue.third}.` }),
    call("wait_agent", {}),
    `Sunny${cue.last}.`,
    ANSWER,
  ];
  return withAgent("Codex CLI", turns, async ({ read, write, assertAnswers }) => {
    const [model] = JSON.parse(read("~/.codex/models.json")).models;
    const models = [{ ...model, use_responses_lite: true, multi_agent_version: "v2" }];
    write("~/.codex/models.json", JSON.stringify({ models }));
    await assertAnswers(`${CODEX} Weather?`);
  });
});

test("opencode runs a command, calls an MCP tool, and reads a file", SLOW, () => {
  const turns = [
    call("bash", { command: "ls", description: "Lists files" }),
    call("sky_weather", CITY),
    call("read", { filePath: "note.txt" }),
    ANSWER,
  ];
  return withAgent("opencode", turns, async ({ write, mcp: command, ...agent }) => {
    write("~/.config/opencode/opencode.json", JSON.stringify({ mcp: { sky: { type: "local", command } } }));
    await agent.assertAnswers("OPENCODE_DISABLE_AUTOUPDATE=1 OPENCODE_DISABLE_MODELS_FETCH=1 opencode run Weather?");
    agent.assertOneMcpCall();
  });
});
