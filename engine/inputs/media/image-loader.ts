// Gets the files of one request's images, wherever they are, within its limits on time and memory.

import { setTimeout as sleep } from "node:timers/promises";
import type { Caller } from "../caller.ts";
import { inlineChunks, isInline } from "./data-url.ts";
import { fetchImage, isWebUrl } from "./fetch-image.ts";
import { FetchTurns } from "./fetch-turns.ts";
import { joinBytes } from "./join-bytes.ts";
import { readLocalFile } from "./local-file.ts";
import type { Network } from "./network.ts";
import { type MediaRules, Unavailable } from "./rules.ts";

const turns = new FetchTurns({ all: 64, ofOneClient: 16 });
/** All of a request's images get, from its first turn, this many times the timeout of one. */
const TIMEOUTS_IN_ALL = 6;
const MOST_URL_CHARACTERS = 16_384;
/** How long decoding may keep other streams waiting. */
const SLICE_MS = 4;

export class ImageLoader {
  private readonly ending = new AbortController();
  private readonly signal: AbortSignal;
  private deadline: ReturnType<typeof setTimeout> | undefined;
  private paused = performance.now();
  private readonly remote = new Map<string, Promise<Uint8Array>>();

  constructor(
    private readonly rules: MediaRules,
    private readonly network: Network,
    private readonly caller: Caller,
  ) {
    this.signal = AbortSignal.any([caller.signal, this.ending.signal]);
  }

  /** Throws Unavailable, or the reason for which the request was stopped. */
  async load(source: string): Promise<Uint8Array> {
    const file = await (isInline(source) ? this.decode(source) : this.retrieve(source));
    if (file.length === 0) throw new Unavailable("The image is empty.");
    return file;
  }

  /** Stops whatever is still under way. */
  close(): void {
    clearTimeout(this.deadline);
    this.ending.abort();
  }

  private async decode(source: string): Promise<Uint8Array> {
    const chunks: Uint8Array[] = [];
    for (const chunk of inlineChunks(source)) {
      chunks.push(chunk);
      if (performance.now() - this.paused <= SLICE_MS) continue;
      await sleep(0);
      this.paused = performance.now();
      this.caller.signal.throwIfAborted();
    }
    const file = await joinBytes(chunks);
    this.caller.hold(file.length);
    this.caller.signal.throwIfAborted();
    return file;
  }

  private retrieve(source: string): Promise<Uint8Array> {
    const url = URL.parse(source.slice(0, MOST_URL_CHARACTERS));
    if (!url || !(isWebUrl(url) || url.protocol === "file:")) {
      const start = JSON.stringify(source.slice(0, 40).toWellFormed());
      const wanted = "a data:, http:, https: or file: URL, or the base64 of a PNG, JPEG, WebP or GIF file";
      throw new Unavailable(`Expected ${wanted}, but the image starts with ${start}.`);
    }
    if (source.length > MOST_URL_CHARACTERS)
      throw new Unavailable(`The URL has over ${MOST_URL_CHARACTERS} characters.`);
    const file = this.remote.get(url.href) ?? this.inTurn(url);
    this.remote.set(url.href, file);
    return file;
  }

  private inTurn(url: URL): Promise<Uint8Array> {
    // Other clients' large bodies must not wait for a slow host.
    if (this.remote.size === 0) this.caller.prepared();
    return turns.run(this.caller.client, this.signal, async () => {
      this.signal.throwIfAborted();
      this.deadline ??= this.timeout(this.ending, TIMEOUTS_IN_ALL, "The request's images");
      const { rules, network, caller } = this;
      const late = new AbortController();
      const timer = this.timeout(late, 1, "The image");
      let held = 0;
      const hold = (bytes: number): void => {
        held += bytes;
        caller.hold(bytes);
      };
      try {
        if (!isWebUrl(url)) return await readLocalFile(url, rules.folder, hold);
        return await fetchImage(url, { rules, network, hold, signal: AbortSignal.any([this.signal, late.signal]) });
      } catch (error) {
        caller.hold(-held);
        throw error;
      } finally {
        clearTimeout(timer);
      }
    });
  }

  private timeout(controller: AbortController, timeouts: number, subject: string): ReturnType<typeof setTimeout> {
    const ms = timeouts * this.rules.timeoutMs;
    const advice = "Send a data: URL, or raise VLLM_IMAGE_FETCH_TIMEOUT.";
    return setTimeout(
      () => controller.abort(new Unavailable(`${subject} did not arrive in ${ms / 1000} s. ${advice}`)),
      ms,
    );
  }
}
