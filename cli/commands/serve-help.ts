// The help page of `serve`, which is loaded only when asked for.

import { adminFlags } from "../flags/admin-flags.ts";
import { logFlags } from "../flags/log-flags.ts";
import { loraFlags } from "../flags/lora-flags.ts";
import { mediaFlags } from "../flags/media-flags.ts";
import { chatFlags, engineFlags, sourceFlags } from "../flags/model-flags.ts";
import { describeFlags, type Flags } from "../flags/parser.ts";
import { replyFlags } from "../flags/reply-flags.ts";
import { accessFlags, serverFlags } from "../flags/server-flags.ts";

/** The flags of `serve` that do something, under the headings of its help and of docs/flags.md. */
export const flagGroups: Readonly<Record<string, Flags>> = {
  Server: { ...serverFlags, ...logFlags },
  Access: accessFlags,
  Admin: adminFlags,
  Model: sourceFlags,
  Chat: { ...chatFlags, ...replyFlags },
  Images: mediaFlags,
  LoRA: loraFlags,
  Engine: engineFlags,
};

export const help = `Usage: plumbline serve MODEL... [flags]

Serves one or more models over HTTP. MODEL is one of:
  Qwen/Qwen3-0.6B                     A safetensors repository on the Hugging Face hub
  unsloth/Qwen3-0.6B-GGUF:Q4_K_M      A GGUF repository, and the quantisation to take
  ./checkpoint  ./model.gguf          A folder or a file

${Object.entries(flagGroups)
  .map(([heading, flags]) => `${heading}:\n${describeFlags(flags)}`)
  .join("\n\n")}

A flag that only tunes vLLM, such as --enforce-eager or -cc.*, is accepted with a warning. One that would
change results and that Plumbline lacks, such as --tool-server, is refused. docs/flags.md lists both kinds.

Environment:
  VLLM_API_KEY is the API key, unless a flag gives one.
  VLLM_ALLOW_RUNTIME_LORA_UPDATING=1 lets requests load and unload adapters, with --enable-lora.
  VLLM_IMAGE_FETCH_TIMEOUT is the seconds that an image's URL may take. Default: 5.
  VLLM_MEDIA_URL_ALLOW_REDIRECTS=0 refuses an image's URL that redirects.
  VLLM_MAX_AUDIO_CLIP_FILESIZE_MB and VLLM_MAX_AUDIO_DECODE_DURATION_S limit a sound file. Default: 1024 and 14400.
  VLLM_MAX_AUDIO_PREPROCESS_WORKERS lowers the number of sound files that are decoded at once. Default: 4.
  HF_TOKEN, HF_HOME, HF_HUB_CACHE, HF_ENDPOINT and HF_HUB_OFFLINE work as in Hugging Face's tools.
  PLUMBLINE_CACHE holds converted models and unpacked libraries. Default: ~/.cache/plumbline.
  PLUMBLINE_LOG=debug shows libllama's log.`;
