// vLLM's parser names that stand for no one family here.

export interface ParserNames {
  readonly toolCallParser?: string;
  readonly reasoningParser?: string;
}

export const PARSER_FLAGS = { toolCallParser: "--tool-call-parser", reasoningParser: "--reasoning-parser" } as const;

const BOTH =
  "beam deepseek_v41 ernie45 hf hy_v3 hy_v4 inkling k2_horizon mimo muse muse_glimmer musespark plamo3 ripple zaya";

/** With one of these, the template decides. They are vLLM 0.35's. */
export const UNDESCRIBED: Readonly<Record<keyof ParserNames, readonly string[]>> = {
  toolCallParser:
    `${BOTH} dots functiongemma gigachat3 granite_toolcall_parser longcat olmo3 step3 step5 zaya_xml`.split(" "),
  reasoningParser: `${BOTH} granite granite_thinking_parser holo2 minicpmv minimax_m2_append_think`.split(" "),
};

/** A warning for each flag whose name has no effect. */
export function parserWarnings(names: ParserNames): string[] {
  return (["toolCallParser", "reasoningParser"] as const)
    .filter((kind) => UNDESCRIBED[kind].includes(names[kind] ?? ""))
    .map((kind) => `${PARSER_FLAGS[kind]} ${names[kind]} has no effect. The syntax is found from the chat template.`);
}
