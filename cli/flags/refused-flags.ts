// vLLM's flags that would change results, or who is let in, and that Plumbline lacks.

import type { Flag, Flags } from "./flag.ts";
import { refusal } from "./parser.ts";
import { retired, unserved } from "./unserved.ts";

/** vLLM's defaults, where they are not empty. A flag at its default asks for nothing, and passes. */
const DEFAULTS: Readonly<Record<string, string>> = {
  "logprobs-mode": "raw_logprobs",
  nnodes: "1",
  "node-rank": "0",
  "response-role": "assistant",
  "scheduler-cls": "vllm.v1.core.sched.scheduler.Scheduler",
  "ssl-cert-reqs": "0",
  "worker-cls": "auto",
};

function refuse(flag: Flag, name: string): Flag {
  if (!("read" in flag)) return { ...flag, kind: "refused" };
  const read = (text: string): undefined => {
    if (!["", "{}", "[]", DEFAULTS[name]].includes(text.trim())) throw new Error(refusal(flag.help));
  };
  return { ...flag, read, takesJson: true };
}

const refused = (advice: string, names: string): Flags => unserved(advice, names, refuse);
const gone = (advice: string, names: string): Flags =>
  unserved(advice, names, (flag, name) => retired(refuse(flag, name)));

export const refusedFlags: Flags = {
  ...refused("Merge the adapter into the model, and serve that", "default-mm-loras{} enable-tower-connector-lora"),
  ...refused(
    "Remove the other modules from the adapter, or leave the flag out to apply them all",
    "lora-target-modules...",
  ),
  ...refused(
    "Leave it out. Send token ids as the prompt of /v1/completions, with return_token_ids",
    "skip-tokenizer-init tokens-only",
  ),
  ...refused("Give the values that differ in --hf-overrides", "hf-config-path="),
  ...refused("Set --max-model-len to the window's size, which gives the same answers", "disable-sliding-window"),
  ...refused(
    "Plumbline runs no Python. logit_bias, bad_words and structured_outputs in a request constrain sampling",
    "logits-processors...",
  ),
  ...refused(
    "Plumbline runs no Python. Leave it out with its parser's name, and the syntax is found from the chat template",
    "tool-parser-plugin= reasoning-parser-plugin=",
  ),
  ...refused("Plumbline runs no Python. Do this in a proxy", "middleware= io-processor-plugin="),
  ...refused(
    "Plumbline runs no Python. Leave it out to use Plumbline's own engine",
    "model-class-overrides{} scheduler-cls= worker-cls= worker-extension-cls=",
  ),
  ...refused("Run the tools in the client, and list them in the request", "tool-server="),
  ...refused("Send text or token ids", "enable-prompt-embeds"),
  ...refused("Send the images themselves", "enable-mm-embeds"),
  ...refused(
    "Logprobs are always the model's own, as with raw_logprobs. Leave it out if those will do",
    "logprobs-mode=",
  ),
  ...refused("Give those tokens a logit_bias of -100 in each request", "masked-token-ids..."),
  ...refused("A reply's role is always assistant. Rename it in the client", "response-role="),
  ...refused(
    "Replies cannot carry experts or sampling masks. Leave it out if token ids and logprobs will do",
    "enable-return-routed-experts aux-output-config{} return-sampling-mask",
  ),
  ...refused("Score the tokens as a prompt, with prompt_logprobs", "enable-trace-replay"),
  ...refused(
    "Weights cannot be replaced in a running engine. Save a checkpoint and serve that, or load a LoRA adapter",
    "weight-transfer-config{}",
  ),
  ...refused("Plumbline cannot watermark text. Leave it out if replies may go without", "watermark-config{}"),
  ...refused("Plumbline runs no diffusion models. Serve an autoregressive one", "diffusion-config{}"),
  ...refused("Set CUDA_VISIBLE_DEVICES to those GPUs", "device-ids="),
  ...refused("Leave it out, and have clients and routers use HTTP", "grpc grpc-port="),
  ...refused(
    "Run whole replicas behind a router",
    `kv-transfer-config{} ec-transfer-config{} mm-encoder-only nnodes= node-rank= headless
    headless-client-handshake-address= data-parallel-rank= data-parallel-start-rank= data-parallel-external-lb
    data-parallel-hybrid-lb data-parallel-multi-port-external-lb`,
  ),
  ...refused("Leave it out, and have the proxy strip the prefix", "root-path="),
  ...refused("Have a proxy end TLS", "ssl-ca-certs= ssl-cert-reqs= ssl-ciphers= enable-ssl-refresh"),
  ...gone("Set it through --hf-overrides", "rope-scaling{} rope-theta="),
  ...gone("Leave it out. A model's files say what it does, and --convert embed makes an embedder", "task="),
  ...gone("Use --pooler-config", "override-pooler-config{}"),
};
