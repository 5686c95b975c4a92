// /openapi.json, generated from the routes' own schemas.

import * as z from "zod";
import { type Route, route } from "../http/route.ts";
import { openai } from "../openai/dialect.ts";

type JsonSchema = Record<string, unknown>;

/** zod takes any preprocessed field for optional, so each field is asked whether it may really be absent. */
function markRequired({ zodSchema, jsonSchema }: { zodSchema: unknown; jsonSchema: JsonSchema }): void {
  if (!(zodSchema instanceof z.ZodObject)) return;
  const { shape } = zodSchema;
  const required = Object.keys(shape).filter((key) => !z.safeParse(shape[key], undefined).success);
  jsonSchema.required = required.length > 0 ? required : undefined;
}

/** Converts schemas, and gathers the ones that have an `id` for the document's components. */
class Components {
  readonly schemas: Record<string, unknown> = {};

  convert(schema: z.ZodType, io: "input" | "output"): JsonSchema {
    // Inside a wrapper, a schema that has an id becomes a reference like any other.
    const whole = z.toJSONSchema(z.object({ schema }), {
      io,
      unrepresentable: "any",
      override: io === "input" ? markRequired : undefined,
    });
    const { properties, $defs } = JSON.parse(JSON.stringify(whole).replaceAll('"#/$defs/', '"#/components/schemas/'));
    Object.assign(this.schemas, $defs);
    return properties.schema;
  }
}

const FRAMINGS = {
  data: "With stream set: server-sent events, each with this JSON as its data, and then the data [DONE].",
  named: "With stream set: server-sent events, each with this JSON as its data and its type as its name.",
};

function operationOf(
  { method, path, query, summary, dialect, body, form, answer, textType, otherTypes = [], stream }: Route,
  components: Components,
): JsonSchema {
  const json = (schema: z.ZodType, io: "input" | "output"): JsonSchema => ({
    "application/json": { schema: components.convert(schema, io) },
  });
  const events = stream && {
    "text/event-stream": {
      schema: { description: FRAMINGS[stream.framing] },
      "x-event-data": components.convert(stream.event, "output"),
    },
  };
  const texts = (types: readonly string[]): JsonSchema =>
    Object.fromEntries(types.map((type) => [type, { schema: { type: "string" } }]));
  const content = textType ? texts([textType]) : { ...json(answer, "output"), ...texts(otherTypes) };
  const bodyType = form ? "multipart/form-data" : "application/json";
  const errors = json(dialect.envelope, "output");
  const parameter = /\{(\w+)\}/.exec(path)?.[1];
  const parameters = [
    ...(parameter ? [{ name: parameter, in: "path", required: true, schema: { type: "string" } }] : []),
    ...Object.entries(query?.shape ?? {}).map(([name, field]) => ({
      name,
      in: "query",
      schema: components.convert(field, "input"),
    })),
  ];
  return {
    operationId: method.toLowerCase() + path.replace(/\W+/g, "_").replace(/_$/, ""),
    summary,
    parameters: parameters.length > 0 ? parameters : undefined,
    requestBody: body && { required: true, content: { [bodyType]: { schema: components.convert(body, "input") } } },
    responses: {
      200: { description: "The answer.", content: { ...content, ...events } },
      "4XX": { description: "The request is refused.", content: errors },
      "5XX": { description: "The server failed.", content: errors },
    },
  };
}

function documentOf(routes: readonly Route[], version: string): JsonSchema {
  const components = new Components();
  const paths: Record<string, JsonSchema> = {};
  for (const route of routes) {
    paths[route.path] = { ...paths[route.path], [route.method.toLowerCase()]: operationOf(route, components) };
  }
  const description = "Unknown request fields are ignored. An optional one that is null or empty counts as absent.";
  return {
    openapi: "3.1.0",
    info: { title: "Plumbline", version, description },
    paths,
    components: { schemas: components.schemas },
  };
}

/** Describes `routes` from the schemas that check their requests and type their answers. */
export function openapiRoute(routes: readonly Route[], version: string): Route {
  let document: JsonSchema | undefined;
  return route({
    method: "GET",
    path: "/openapi.json",
    summary: "This server's routes, in OpenAPI 3.1",
    dialect: openai,
    answer: z.record(z.string(), z.unknown()),
    async handle() {
      document ??= documentOf(routes, version);
      return document;
    },
  });
}
