// Finds out what a chat template can render, by rendering probe conversations.

import type { Tool } from "../request.ts";
import type { Roles } from "./image-turns.ts";
import type { Forms, TemplateMessage } from "./turns.ts";

/** What a template renders faithfully. Some silently drop what they do not expect, so each ability is probed. */
export interface TemplateAbilities extends Forms {
  readonly system: boolean;
  readonly developer: boolean;
  /** A system message after the first message, shown where it stands. */
  readonly lateSystem: boolean;
  readonly twoUsers: boolean;
  /** The variable from which it lists the tools, if it does. */
  readonly toolsVariable: string | undefined;
  /** With tools, a conversation that the assistant opens. */
  readonly assistantFirst: boolean;
  readonly calls: boolean;
  readonly parallelCalls: boolean;
  readonly textWithCalls: boolean;
  readonly textWithThoughtAndCalls: boolean;
  /** A tool's result that follows no call. */
  readonly loneResults: boolean;
}

/** Renders turns, or gives undefined if the template raises an exception. */
export type Trial = (
  turns: readonly TemplateMessage[],
  forms: Forms,
  tools?: [variable: string, Tool],
) => string | undefined;

const TOOL: Tool = {
  name: "probe_tool",
  description: "probe_description",
  parameters: { type: "object", properties: { key: { type: "string", description: "A key." } }, required: ["key"] },
};

const say = (role: TemplateMessage["role"], number: number): TemplateMessage => ({ role, text: `probe_${number}` });
const call = (number: number) => ({
  id: `probe000${number}`,
  name: TOOL.name,
  arguments: `{"key": "probe_${number}"}`,
});
const result = (number: number, to: number): TemplateMessage => ({
  ...say("tool", number),
  callId: call(to).id,
  name: TOOL.name,
});
const calling = (...numbers: number[]): TemplateMessage => ({ role: "assistant", text: "", calls: numbers.map(call) });

/** Whether a rendering holds `probe_1` to `probe_COUNT`, in order. */
function shows(rendering: string | undefined, count: number): boolean {
  const found = [...new Set(rendering?.match(/probe_\d/g))];
  return found.length === count && found.every((word, index) => word === `probe_${index + 1}`);
}

export function findAbilities(trial: Trial, source: string): TemplateAbilities {
  const forms = findForms(trial);
  const passes = (count: number, ...turns: TemplateMessage[]): boolean => shows(trial(turns, forms), count);
  const toolsVariable = ["tools", "xml_tools"].find((variable) =>
    trial([say("user", 1)], forms, [variable, TOOL])?.includes(TOOL.name),
  );
  const opened = toolsVariable && trial([calling(1), result(2, 1)], forms, [toolsVariable, TOOL]);
  const parallel = trial([say("user", 1), calling(2, 3), result(4, 2), result(5, 3)], forms);
  const busy = trial([say("user", 1), { ...calling(3), text: "probe_2", reasoning: "x" }, result(4, 3)], forms);
  return {
    ...forms,
    system: passes(2, say("system", 1), say("user", 2)),
    developer: /["']developer["']/.test(source) && passes(2, say("developer", 1), say("user", 2)),
    lateSystem: passes(5, say("system", 1), say("user", 2), say("assistant", 3), say("system", 4), say("user", 5)),
    twoUsers: passes(2, say("user", 1), say("user", 2)),
    toolsVariable,
    assistantFirst: opened === undefined || shows(opened, 2),
    calls: passes(3, say("user", 1), calling(2), result(3, 2)),
    parallelCalls: shows(parallel, 5),
    textWithCalls: busy?.includes("probe_2") ?? true,
    textWithThoughtAndCalls: busy !== undefined,
    loneResults: passes(2, say("user", 1), result(2, 1)),
  };
}

/** The roles in whose parts the template writes one placeholder for each image, and loses no text. */
export function findImageRoles(trial: Trial, forms: Forms, placeholder: string): Roles {
  const pictured = (turn: TemplateMessage): TemplateMessage => ({ ...turn, list: ["probe_a", 0, "probe_b", 1] });
  const conversations: [TemplateMessage["role"], TemplateMessage[]][] = [
    ["user", [pictured(say("user", 1))]],
    ["system", [pictured(say("system", 1)), say("user", 2)]],
    ["developer", [pictured(say("developer", 1)), say("user", 2)]],
    ["tool", [say("user", 1), calling(2), pictured(result(3, 2))]],
  ];
  const passing = conversations.filter(([, turns]) => {
    const rendering = trial(turns, forms) ?? "";
    return rendering.split(placeholder).length === 3 && /probe_a.*probe_b/s.test(rendering);
  });
  return new Set(passing.map(([role]) => role));
}

function findForms(trial: Trial): Forms {
  const asString: Forms = { textParts: false, arguments: "object", nullContent: false, thinkingBlocks: false };
  const greets = (textParts: boolean): boolean => shows(trial([say("user", 1)], { ...asString, textParts }), 1);
  const plain = { ...asString, textParts: !greets(false) && greets(true) };
  const exchange = (forms: Partial<Forms>, assistant = calling(2)): string =>
    trial([say("user", 1), assistant, result(3, 2)], { ...plain, ...forms }) ?? "";
  const withNull = exchange({ nullContent: true });
  const withEmpty = exchange({});
  // Given "", some templates write an empty turn after the calls, or skip the calls.
  const nullContent = shows(withNull, 3) && (!shows(withEmpty, 3) || withNull.length < withEmpty.length);
  const asObject = nullContent ? withNull : withEmpty;
  const takesObject = shows(asObject, 3) && !asObject.includes("{'key': 'probe_2'}");
  const takesText = exchange({ nullContent, arguments: "text" }).includes(call(2).arguments);
  const forms = { nullContent, arguments: !takesText ? "object" : takesObject ? "either" : "text" } as const;
  const thinks = (thinkingBlocks: boolean): string =>
    exchange({ ...forms, thinkingBlocks }, { ...calling(2), reasoning: "probe_thought" });
  const asBlock = thinks(true);
  const takesBlock = asBlock.includes("probe_thought") && !/["']probe_thought/.test(asBlock);
  return { ...plain, ...forms, thinkingBlocks: takesBlock && !thinks(false).includes("probe_thought") };
}
