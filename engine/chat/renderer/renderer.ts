// Renders a chat request into a prompt with the model's chat template.

import { mergeExact } from "../../../common/exact-json.ts";
import type { JsonObject } from "../../../common/json.ts";
import { SetupError } from "../../../common/setup-error.ts";
import { Refusal } from "../../refusal.ts";
import type { Span, Vocabulary } from "../../tokenizer/vocabulary.ts";
import { generic } from "../families/generic.ts";
import type { Family } from "../family.ts";
import { fromJsonObject } from "../jinja/from-json.ts";
import { compileTemplate, RaisedException, type Template } from "../jinja/template.ts";
import { plain, strip, substring, type Text, toSpans, trusted } from "../jinja/text.ts";
import type { Dict, Value } from "../jinja/value.ts";
import type { Start } from "../parser/setup.ts";
import type { ChatRequest, Message } from "../request.ts";
import { spell } from "../syntax.ts";
import { findAbilities, findImageRoles, type TemplateAbilities, type Trial } from "./abilities.ts";
import { adapt } from "./adapt.ts";
import { checkCustomRoles } from "./custom-roles.ts";
import { showsDocuments, writeDocuments } from "./documents.ts";
import { nearestEffort } from "./effort.ts";
import { ImageMarks, type ImageSyntax, type PromptSpan } from "./image-marks.ts";
import { type Roles, renderImages } from "./image-turns.ts";
import { type TemplateMessage, toolValue, turnValue } from "./turns.ts";

export interface RenderedPrompt {
  readonly spans: readonly PromptSpan[];
  readonly start: Start;
}

/** If it has `marks`, those stand for the images in its messages' texts. */
type MarkedRequest = ChatRequest & {
  readonly marks?: ImageMarks;
  /** Its documents, if the template does not show them. */
  readonly passages?: string;
};

/** This exception is ignored: roles may not alternate even after adapting, and they render correctly anyway. */
const ALTERNATION = /must alternate/;
const GREETING: readonly Message[] = [{ role: "user", text: "Hello" }];

export class Renderer {
  readonly #template: Template;
  readonly #waived: RegExp;
  readonly #specialTokens: Dict = new Map();
  #abilities: TemplateAbilities | undefined;
  #imageRoles: Roles | undefined;

  constructor(
    private readonly source: string,
    private readonly family: Family,
    vocabulary: Vocabulary,
    private readonly defaults: JsonObject,
  ) {
    try {
      this.#template = compileTemplate(source);
    } catch (error) {
      throw new SetupError(
        `The chat template is not valid Jinja (${messageOf(error)}). Give another with --chat-template.`,
      );
    }
    this.#waived = new RegExp([ALTERNATION, family.waived ?? ALTERNATION].map((pattern) => pattern.source).join("|"));
    for (const name of ["bos", "eos"] as const) {
      const token = vocabulary[name];
      if (token !== undefined)
        this.#specialTokens.set(`${name}_token`, trusted(new TextDecoder().decode(vocabulary.bytes(token))));
    }
  }

  /** `syntax` is needed if the request has images, and is the same each time. */
  prompt(sent: ChatRequest, syntax?: ImageSyntax): RenderedPrompt {
    const request = this.#withDocumentsPlaced(sent);
    const marks = syntax && new ImageMarks(request.messages, syntax);
    return this.#prompt(marks ? { ...request, messages: marks.messages, marks } : request);
  }

  #withDocumentsPlaced(request: ChatRequest): MarkedRequest {
    const { documents } = request;
    if (!documents) return request;
    const given = (shown: readonly JsonObject[]): JsonObject =>
      mergeExact(request.templateArguments, { documents: shown });
    return showsDocuments(documents, (trials) =>
      this.#greeting(request, { reasoningEffort: undefined, templateArguments: given(trials) }),
    )
      ? { ...request, templateArguments: given(documents) }
      : { ...request, passages: writeDocuments(documents) };
  }

  #prompt(request: MarkedRequest): RenderedPrompt {
    checkCustomRoles(request.messages, (messages) => plain(this.#render({ ...request, messages })));
    if (request.ending === "continue") return this.#continuation(request);
    const spans = spansOf(this.#render(request), request);
    return { spans, start: this.#startAfter(spans) };
  }

  /** Reads only the template's own generation suffix, so that a message cannot fake an open thought. */
  #startAfter(spans: readonly Span[]): Start {
    const { thought, frame, channels } = this.family;
    const last = spans.at(-1);
    const suffix = last?.trusted ? last.text.trimEnd() : "";
    if (thought && suffix.endsWith((spell(thought.open) + thought.padding[0]).trimEnd())) return "thinking";
    const endings = [thought?.close ?? "", spell(frame?.open ?? []).trimEnd()].filter(Boolean);
    return thought && !channels && endings.some((ending) => suffix.endsWith(ending)) ? "answering" : "fresh";
  }

  #continuation(request: MarkedRequest): RenderedPrompt {
    const earlier = request.messages.slice(0, -1);
    const last = request.messages.at(-1);
    if (!last || (last.role === "assistant" && last.calls.length > 0)) {
      throw new Refusal("Only a last message of text can be continued, not one with tool calls.", ["ending"]);
    }
    const { thought } = this.family;
    if (last.role === "assistant" && last.text === "") {
      const opened = this.#prompt({ ...request, messages: earlier, ending: "open" });
      if (!last.reasoning || !thought || opened.start === "answering") return opened;
      const opener =
        opened.start === "fresh" ? [{ text: spell(thought.open) + thought.padding[0], trusted: true }] : [];
      return { spans: [...opened.spans, ...opener, { text: last.reasoning, trusted: false }], start: "thinking" };
    }
    // The prompt is cut at this sentinel. The space after it shows whether the template trims, as in Transformers.
    const mark = crypto.randomUUID();
    const whole = this.#render({ ...request, messages: [...earlier, { ...last, text: `${last.text}${mark} ` }] });
    const end = plain(whole).lastIndexOf(mark);
    if (end < 0)
      throw new Refusal("The chat template does not show the last message, so it cannot be continued.", ["ending"]);
    const cut = substring(whole, 0, end);
    const kept = plain(whole)[end + mark.length] === " " ? cut : strip(cut, "right");
    return { spans: spansOf(kept, request), start: "continuing" };
  }

  #render(original: MarkedRequest): Text {
    const request = this.#withEffortKnown(original);
    try {
      return this.#renderOrThrow(request);
    } catch (error) {
      // Blames the first part of the request whose removal lets the template render.
      const removals: [field: string, change: Partial<ChatRequest>][] = [
        ["messages", { tools: request.tools }],
        ["tools", {}],
        ["reasoningEffort", { reasoningEffort: undefined }],
        ["templateArguments", { reasoningEffort: undefined, templateArguments: {} }],
      ];
      const [field = "messages"] = removals.find(([, change]) => this.#greets(request, change)) ?? [];
      throw new Refusal(`The model's chat template rejects this request: ${messageOf(error)}`, [field]);
    }
  }

  /** The prompt of a greeting with the request's settings, if the template can render that. */
  #greeting(request: ChatRequest, change: Partial<ChatRequest>): string | undefined {
    try {
      return plain(this.#renderOrThrow({ ...request, messages: GREETING, tools: [], ...change }));
    } catch {
      return undefined;
    }
  }

  #greets(request: ChatRequest, change: Partial<ChatRequest>): boolean {
    return this.#greeting(request, change) !== undefined;
  }

  #withEffortKnown(request: MarkedRequest): MarkedRequest {
    const { reasoningEffort: wanted, templateArguments } = request;
    if (wanted === undefined) return request;
    const takes = (effort: string): boolean =>
      this.family.efforts?.includes(effort) ?? this.#greets(request, { reasoningEffort: effort });
    const thinks = templateArguments.enable_thinking ?? wanted !== "none";
    return {
      ...request,
      reasoningEffort: nearestEffort(wanted, takes),
      templateArguments: mergeExact(templateArguments, { enable_thinking: thinks }),
    };
  }

  #renderOrThrow(request: MarkedRequest): Text {
    this.#abilities ??= this.#findAbilities();
    try {
      return this.#renderWith(request, this.#abilities);
    } catch (error) {
      if (error instanceof RaisedException || request.tools.length === 0) throw error;
      // A template that translates schemas can fail on one. The tools are then described in the system message.
      return this.#renderWith(request, { ...this.#abilities, toolsVariable: undefined });
    }
  }

  #renderWith(request: MarkedRequest, can: TemplateAbilities): Text {
    // Where we describe the tools ourselves, they are left out if the grammar forbids calling them.
    const tools = request.toolChoice.mode === "none" && !can.toolsVariable ? [] : request.tools;
    const turns = adapt(request.messages, tools, this.family, can, request.passages);
    const render = (shown: readonly TemplateMessage[]): Text => {
      const variables = this.#variables(request);
      variables.set("add_generation_prompt", request.ending === "open");
      variables.set(
        "messages",
        shown.map((turn) => turnValue(turn, can)),
      );
      if (can.toolsVariable && tools.length > 0) variables.set(can.toolsVariable, tools.map(toolValue));
      return this.#template(variables, this.#waived);
    };
    const { marks } = request;
    if (!marks) return render(turns);
    this.#imageRoles ??= findImageRoles(this.#trial, can, marks.syntax.placeholder);
    return renderImages(turns, marks, this.#imageRoles, render);
  }

  /** The request's own arguments overrule its effort, which overrules the server's defaults. */
  #variables({ templateArguments, reasoningEffort }: Pick<ChatRequest, "templateArguments" | "reasoningEffort">): Dict {
    const variables: Dict = new Map<string, Value>([["documents", null]]);
    const { thinkingSwitch = "enable_thinking", thinkingValues } = this.family;
    const layers: JsonObject[] = [this.defaults, { reasoning_effort: reasoningEffort ?? null }, templateArguments];
    for (const layer of layers) {
      const { enable_thinking: thinks = null } = layer;
      const setting = typeof thinks === "boolean" ? (thinkingValues?.[Number(thinks)] ?? thinks) : thinks;
      const given = fromJsonObject(mergeExact({ [thinkingSwitch]: setting }, layer));
      for (const [name, value] of given) if (value !== null) variables.set(name, value);
    }
    return new Map([...variables, ...this.#specialTokens, ["tools", null]]);
  }

  readonly #trial: Trial = (turns, forms, tools) => {
    const variables = this.#variables({ templateArguments: {} }).set("add_generation_prompt", true);
    variables.set(
      "messages",
      turns.map((turn) => turnValue(turn, forms)),
    );
    if (tools) variables.set(tools[0], [toolValue(tools[1])]);
    try {
      return plain(this.#template(variables));
    } catch {
      return undefined;
    }
  };

  #findAbilities(): TemplateAbilities {
    const found = findAbilities(this.#trial, this.source);
    // The template may know tools in a syntax that we cannot parse, and must not teach the model that one.
    if (this.family.name === generic.name) return { ...found, toolsVariable: undefined, calls: false };
    return this.family.miswritesCalls ? { ...found, calls: false } : found;
  }
}

const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
const spansOf = (text: Text, { marks }: MarkedRequest): PromptSpan[] => marks?.spans(text) ?? toSpans(text);
