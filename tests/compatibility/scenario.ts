// What record.ts sends to a release. A recording holds its own copy, so additions here affect only later recordings.

import { ignoredFlags } from "../../cli/flags/vllm-flags.ts";
import { CHAT, COMPLETIONS, tool, user } from "../support/wire.ts";

const split = (line) => line.trim().split(/\s+/);
const IGNORED = Object.entries(ignoredFlags).flatMap(([name, { kind, value, short }]) => {
  const values = kind === "switch" ? [] : [value === "JSON" ? "{}" : "1"];
  return [`--${name}`, ...values, ...(short ? [`-${short}`, ...values] : [])];
});

/** Between them they use every flag of `serve`. */
export const COMMAND_LINES = [
  ["serve", "{root}/chat.gguf", ...IGNORED, "-O3", "-cc.level=3"],
  split(`serve --model {root}/chat.gguf --served-model-name a b --host 127.0.0.1 --max_model_len=2K --max-num-seqs 4
    --max-num-batched-tokens 256 --gpu-memory-utilization 0.5 -tp 1 --tensor-parallel-size 1 --kv-cache-dtype float16
    --kv-cache-tokens 4096 --enable-prefix-caching --swap-space 0.5 --runner generate --generation-config vllm
    --speculative-config {"method":"ngram","num_speculative_tokens":3,"prompt_lookup_min":2,"prompt_lookup_max":4}
    --override-generation-config {"temperature":0.6} --chat-template {root}/template.jinja --reasoning-parser qwen3
    --default-chat-template-kwargs.enable_thinking=false --tool-call-parser hermes --enable-auto-tool-choice
    --tool-strict-level parameter --enable-prompt-tokens-details --reasoning-field both --max-num-queued-reqs 8
    --shutdown-timeout 1 --log-format json --disable-uvicorn-access-log --api-key first-key --api-key-file {root}/keys
    --allowed-origins http://localhost:3000 --allowed-hosts llm.example.com`),
  split(`serve {root}/qwen3 {root}/embedder --per-model {"{root}/qwen3":{"max-model-len":512,"quantization":"q8_0"}}
    --hf-overrides {"rms_norm_eps":1e-5} --hf-token unused --download-dir {root}/downloads --revision main -q none
    --quantization none --no-enable-prefix-caching -sc {"num_speculative_tokens":0}`),
  split("serve --config {root}/config.yaml --ssl-certfile {root}/cert.pem --ssl-keyfile {root}/key.pem"),
  split("serve --config {root}/config.yaml"),
  split("serve {root}/chat.gguf --uds {root}/socket"),
];

const [THINK, CALL, JSON_ANSWER, ENDLESS] = ["\u0002", "\u0003", "\u0004", "\u0005"];
const weather = tool("weather", { city: { type: "string" } });
const { parameters: schema } = weather.function;
const pastCall = { id: "call_1", type: "function", function: { name: "weather", arguments: '{"city": "Oslo"}' } };
const sampling = { temperature: 0.5, top_p: 0.9, top_k: 5, min_p: 0.1, seed: 7, repetition_penalty: 1.01 };

const get = (path, method = "GET") => ({ method, path });
const post = (path, body) => ({ method: "POST", path, body });
const bothWays = (path, body, more) => [post(path, body), post(path, { ...body, stream: true, ...more })];
const chat = (text, more) => post(CHAT, { model: "chat", messages: [user(text)], ...more });
const pair = { query: "a cat", documents: ["a dog", "the cat"] };

export const REQUESTS = [
  ...["/", "/health", "/load", "/version", "/metrics", "/v1/models", "/v1/models/chat"].map((path) => get(path)),
  chat("Hi", { ...sampling, presence_penalty: 0.1, frequency_penalty: 0.1, n: 2, cache_salt: "a", user: "me" }),
  chat("Hi", { max_completion_tokens: 1, logprobs: true, top_logprobs: 1, logit_bias: { 0: -100 } }),
  chat("Hi", { stop: ["there"], include_stop_str_in_output: true, skip_special_tokens: false }),
  chat("Hi", { stop_token_ids: [32], min_tokens: 2 }),
  chat(ENDLESS, { max_tokens: 5, ignore_eos: true }),
  chat(THINK, { reasoning_effort: "low", chat_template_kwargs: { enable_thinking: true } }),
  chat(THINK, { include_reasoning: false, thinking_token_budget: 100 }),
  chat(CALL, { tools: [weather], tool_choice: "required", parallel_tool_calls: false }),
  chat(JSON_ANSWER, { response_format: { type: "json_schema", json_schema: { name: "a", schema, strict: true } } }),
  chat(JSON_ANSWER, { response_format: { type: "json_object" } }),
  chat("Hi", { structured_outputs: { choice: ["Hello", "Bye"] } }),
  chat("Hi", { guided_regex: "Hel+o" }),
  chat("Hi", { structured_outputs: { grammar: 'root ::= "Hel"' } }),
  chat("", { messages: [user("Hi"), { role: "assistant", content: "Hello" }], continue_final_message: true }),
  chat("", {
    tools: [weather],
    messages: [
      { role: "developer", content: [{ type: "text", text: "Be brief." }] },
      user("Hi"),
      { role: "assistant", content: null, reasoning_content: "Ask.", tool_calls: [pastCall] },
      { role: "tool", tool_call_id: "call_1", content: "Rain" },
    ],
  }),
  ...bothWays(CHAT, { messages: [user(CALL)], tools: [weather] }, { stream_options: { include_usage: true } }),
  ...bothWays(COMPLETIONS, { prompt: "<|im_start|>assistant\n", max_tokens: 20 }),
  post(COMPLETIONS, { prompt: [[257, 97], [257]], max_tokens: 1, echo: true, logprobs: 0, add_special_tokens: false }),
  ...bothWays("/v1/responses", { input: CALL, tools: [{ type: "function", ...weather.function }] }),
  post("/v1/responses", { input: THINK, instructions: "Be brief.", include: ["reasoning.encrypted_content"] }),
  post("/v1/responses", { input: ENDLESS, previous_response_id: "{response}", max_output_tokens: 16 }),
  get("/v1/responses/{response}"),
  get("/v1/responses/{response}", "DELETE"),
  ...bothWays("/v1/messages", {
    ...{ model: "chat", max_tokens: 200, system: "Be brief.", messages: [user(CALL)] },
    ...{ tools: [{ name: "weather", input_schema: schema }], thinking: { type: "enabled", budget_tokens: 100 } },
  }),
  post("/v1/messages", { model: "chat", max_tokens: 20, messages: [user("Hi")], stop_sequences: ["there"] }),
  post("/v1/messages/count_tokens", { model: "chat", messages: [user("Hi")] }),
  ...bothWays("/v2/chat", { model: "chat", messages: [user(CALL)], tools: [weather] }),
  post("/tokenize", { prompt: "Hi<|im_end|>", return_token_strs: true }),
  post("/tokenize", { messages: [user("Hi")] }),
  post("/detokenize", { tokens: [72, 105] }),
  post(`${CHAT}/render`, { messages: [user("Hi")] }),
  post(`${COMPLETIONS}/render`, { prompt: "Hi" }),
  post("/v1/responses/render", { input: "Hi" }),
  post("/v1/embeddings", { model: "embedder", input: ["a cat", "a dog"], dimensions: 4, truncate_prompt_tokens: -1 }),
  ...["/rerank", "/v1/rerank", "/v2/rerank"].map((path) => post(path, { model: "reranker", ...pair, top_n: 1 })),
  post("/score", { model: "reranker", queries: pair.query, documents: pair.documents, use_activation: false }),
  post("/v1/score", { model: "embedder", text_1: "a cat", text_2: "a dog" }),
  chat("Hi", { model: "absent" }),
  chat("Hi", { temperature: 9 }),
  post(COMPLETIONS, { prompt: "" }),
  post("/v1/messages", { model: "chat", messages: "Hi" }),
  post("/v2/chat", { model: "chat" }),
  get(CHAT),
  get("/v1/absent"),
];

/** The hub repositories whose converted copies are stored: the stage's folder, the flags, and a request to try. */
export const STORED_MODELS = [
  ["qwen3", [], post(COMPLETIONS, { prompt: "Once", max_tokens: 4, temperature: 0 })],
  ["qwen3", ["--hf-overrides", '{"rms_norm_eps":1e-5}'], post(COMPLETIONS, { prompt: "Once", max_tokens: 0 })],
  ["embedder", [], post("/v1/embeddings", { input: "a cat", dimensions: 4 })],
  ["reranker", [], post("/rerank", pair)],
];

export const BATCH = ["Once", "Twice", "Thrice"].map((prompt) => ({
  custom_id: prompt,
  method: "POST",
  url: COMPLETIONS,
  body: { prompt, max_tokens: 2, temperature: 0 },
}));
