// A token's cost from the scheduler to the wire, with the forward pass taken out.
import { createApp } from "../api/app.ts";
import type { EngineClient } from "../engine/client/engine-client.ts";
import { RemoteSequence } from "../engine/client/remote-sequence.ts";
import { EngineCore } from "../engine/core/engine-core.ts";
import { loadModel } from "../engine/core/model-loader/load.ts";
import { Profile } from "../engine/core/profile.ts";
import { createServedModel } from "../engine/frontend/served-model.ts";
import type { Update } from "../engine/protocol/messages.ts";
import { idleStats } from "../engine/protocol/stats.ts";
import { openVocabulary } from "../engine/tokenizer/gguf-vocabulary.ts";
import { addressOf } from "../ffi/sampler.ts";
import { seconds } from "./workload.ts";

/** The real engine, in this process, with the forward pass taken out: every row has the same 1,000 likely tokens. */
function hollowClient(path: string, logits: Float32Array): EngineClient {
  const settings = { path, device: "cpu", gpus: 1, threads: 1, cacheType: "f16", prefixCaching: true } as const;
  const loaded = loadModel({ ...settings, cacheTokens: 65_536 });
  const { context } = loaded;
  const decode = (): void => {
    context.fed = 0;
  };
  Object.assign(context, { decode, logits: () => addressOf(logits), remove: () => true });
  const engine = new EngineCore({ ...loaded, reportEveryMs: 0 });
  const sequences = new Map<number, RemoteSequence>();
  let stepping = false;
  const step = (): void => {
    engine.step(new Profile(), (updates) => {
      for (const update of JSON.parse(JSON.stringify(updates)) as Update[]) {
        if ("progress" in update) sequences.get(update.id)?.receive(update.progress);
      }
    });
    stepping = engine.busy;
    if (stepping) setImmediate(step);
  };
  return {
    contextLength: 65_536,
    healthy: true,
    stats: { ...idleStats, waiting: 0, restarts: 0 },
    close: async () => {},
    order: async () => {},
    submit(job) {
      const id = sequences.size;
      const sequence = new RemoteSequence(job, () => {});
      sequences.set(id, sequence);
      engine.submit(id, job, []);
      if (!stepping) setImmediate(step);
      stepping = true;
      return sequence;
    },
  };
}

/** What a token costs outside the forward pass, from the scheduler to the bytes of its event. */
export async function perTokenTable(path: string, chatTemplate: string | undefined): Promise<string> {
  const vocabulary = openVocabulary(path, () => false);
  const logits = new Float32Array(vocabulary.size).fill(-100).fill(0, 1000, 2000);
  const model = createServedModel({
    names: ["bench"],
    file: { path, samplingDefaults: {}, endTokens: [], chatTemplate },
    chatTemplate,
    vocabulary,
    client: hollowClient(path, logits),
    chat: { defaultTemplateArguments: {}, toolStrictLevel: "auto" },
  });
  const app = createApp({ models: [model], version: "", promptTokensDetails: false, reasoningField: "reasoning" });
  const stream = async (tokens: number): Promise<void> => {
    const body = {
      model: "bench",
      messages: [{ role: "user", content: "Hi" }],
      stream: true,
      max_tokens: tokens,
      stop: "\0\0",
    };
    const init = { method: "POST", headers: { "content-type": "application/json" }, body: JSON.stringify(body) };
    const text = await (await app(new Request("http://localhost/v1/chat/completions", init))).text();
    if (!text.includes('"finish_reason":"length"')) throw new Error(`The stream ended early: ${text.slice(-300)}`);
  };
  const line = async (streams: number, tokens: number): Promise<string> => {
    const rounds = Math.ceil(30_000 / (streams * tokens));
    const time = await seconds(async () => {
      for (let round = 0; round < rounds; round++)
        await Promise.all(Array.from({ length: streams }, () => stream(tokens)));
    });
    return `| ${streams} | ${tokens} | ${((time * 1e6) / (rounds * streams * tokens)).toFixed(0)} |`;
  };
  await line(4, 1000);
  const lines = [await line(1, 1000), await line(1, 30_000), await line(8, 200), await line(256, 200)];
  await model.close();
  return ["| Streams | Tokens each | Microseconds a token |", "|---:|---:|---:|", ...lines].join("\n");
}
