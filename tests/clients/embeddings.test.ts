// Cohere's SDK, and the AI SDK's provider for it, get vectors from /v2/embed.

import assert from "node:assert/strict";
import { describe, test } from "node:test";
import { assertClose, embed, serveWritten } from "../support/pooling.ts";
import { SLOW, suiteServer } from "../support/server.ts";
import { writeTinyBert } from "../support/tiny-pooling-models.ts";
import { needsClients } from "./tool-loop.ts";

const [model, texts] = ["embedder", ["a cat", "the dog"]];

describe("embedding with", { skip: needsClients() }, () => {
  const server = suiteServer(() => serveWritten(writeTinyBert, ["--served-model-name", model]));

  test("cohere-ai", SLOW, async () => {
    const cohere = new (await import("cohere-ai")).CohereClientV2({ baseUrl: server.url, token: "none" });
    const request = { model, texts, inputType: "search_query", truncate: "END", outputDimension: 32 };
    const { embeddings, meta } = await cohere.embed({ ...request, embeddingTypes: ["float", "int8", "ubinary"] });
    assertClose(embeddings.float, await embed(server, texts, { dimensions: 32 }));
    assert.deepEqual([embeddings.int8[1].length, embeddings.ubinary[1].length], [32, 4]);
    assert.equal(meta.billedUnits.inputTokens, 14);
    await assert.rejects(cohere.embed({ ...request, maxTokens: 3, truncate: "NONE" }), { statusCode: 400 });
  });

  test("@ai-sdk/cohere", SLOW, async () => {
    const provider = (await import("@ai-sdk/cohere")).createCohere({ baseURL: `${server.url}/v2`, apiKey: "none" });
    const { embeddings, usage } = await (await import("ai")).embedMany({
      model: provider.embedding(model),
      values: texts,
    });
    assertClose(embeddings, await embed(server, texts));
    assert.equal(usage.tokens, 14);
  });
});
