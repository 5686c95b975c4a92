// What a route declares: its path, its dialect, its schemas and its handler.

import type * as z from "zod";
import type { Catalogue } from "../../engine/frontend/catalogue.ts";
import type { ServedModel } from "../../engine/frontend/served-model.ts";
import type { Caller } from "../../engine/inputs/caller.ts";
import type { ApiError } from "./api-error.ts";
import type { Bounds } from "./bounds.ts";
import type { BodyNotes, Tracked } from "./exchange.ts";
import type { FormRules } from "./form-body.ts";
import { ignoredFinder } from "./ignored-fields.ts";
import type { Framing, Streamed } from "./sse.ts";
import type { Traffic } from "./traffic.ts";
import { validate } from "./validate.ts";

export interface AppOptions {
  /** With a `catalogue` this list changes, so read it for each request. */
  readonly models: readonly ServedModel[];
  /** Set if an admin may add and remove models. */
  readonly catalogue?: Catalogue;
  readonly version: string;
  readonly promptTokensDetails: boolean;
  readonly reasoningField: "reasoning" | "reasoning_content" | "both";
  /** The most alternatives that a request may ask for with a logprob. -1 is all. */
  readonly maxLogprobs?: number;
  /** The default of `return_tokens_as_token_ids`. */
  readonly tokensAsIds?: boolean;
  /** Whether every chunk of a chat or completion stream has the usage, whatever its request says. */
  readonly forcesUsage?: boolean;
  /** Whether requests may load and unload LoRA adapters. */
  readonly updatesAdapters?: boolean;
  readonly traffic: Traffic;
  readonly bounds: Bounds;
}

/** What differs between wire APIs outside their routes' own schemas. */
export interface Dialect<Envelope extends z.ZodType = z.ZodType> {
  readonly envelope: Envelope;
  error(error: ApiError): z.output<Envelope>;
}

export interface RouteContext {
  /** The value of the path's `{parameter}`, if it has one. */
  readonly parameter: string;
  /** The query string, still unchecked. */
  readonly query: Readonly<Record<string, string>>;
  readonly caller: Caller;
  /** Names the model and the reply, for the request's log line and the response's headers. */
  track(model: string, reply: Tracked): void;
  /** `route` notes the body's `request_id`, and the fields that its schema marks as ignored. A handler may add to those. */
  note(notes: BodyNotes): void;
}

/** An answer in one of a route's `otherTypes`. */
export class TextAnswer {
  constructor(
    readonly text: string,
    readonly mediaType: string,
  ) {}
}

/** The schemas check the request, type the handler's answer and give /openapi.json, so the three agree. */
interface RouteSpec<Body extends z.ZodType, Answer extends z.ZodType, Event extends z.ZodType> {
  readonly method: "GET" | "POST" | "DELETE";
  /** May have one `{parameter}`, which takes any text, slashes included, unless `parameter` says what it must match. */
  readonly path: string;
  readonly parameter?: RegExp;
  /** The fields of the query string, for /openapi.json. */
  readonly query?: z.ZodObject;
  readonly summary: string;
  readonly dialect: Dialect;
  readonly body?: Body;
  /** Set if the body is a multipart form and not JSON. */
  readonly form?: FormRules;
  readonly answer: Answer;
  /** The media type of an answer that is text and not JSON. */
  readonly textType?: string;
  /** The media types of the TextAnswers that it may give in place of JSON. */
  readonly otherTypes?: readonly string[];
  /** Machines poll it, so only its failures are logged. A public one needs no key. */
  readonly probe?: "public" | "keyed";
  /** It needs an admin key, and no other will do. */
  readonly admin?: boolean;
  readonly stream?: { readonly event: Event; readonly framing: Framing };
  handle(
    body: z.output<Body>,
    call: RouteContext,
  ): Promise<NoInfer<z.output<Answer> | TextAnswer | Streamed<z.output<Event>>>>;
}

export type Route = RouteSpec<z.ZodType, z.ZodType, z.ZodType>;

/** The route's `handle` takes a body that is still unchecked. */
export function route<Body extends z.ZodType, Answer extends z.ZodType, Event extends z.ZodType = z.ZodNever>(
  spec: RouteSpec<Body, Answer, Event>,
): Route {
  const { body: schema } = spec;
  const findIgnored = ignoredFinder(schema);
  return {
    ...spec,
    async handle(sent, call) {
      const body = (schema && validate(schema, sent)) as z.output<Body>;
      const requestId = (body as { request_id?: string } | undefined)?.request_id;
      const ignored = new Set(findIgnored(sent));
      const note = (more: BodyNotes): void => {
        for (const field of more.ignored ?? []) ignored.add(field);
        call.note({ requestId, ...more, ignored: [...ignored] });
      };
      note({});
      return spec.handle(body, { ...call, note });
    },
  };
}
