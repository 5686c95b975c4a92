// Reads a transcriber's events into the pieces of a transcript, of which both the stream and the body are made.

import type { Segment, SpeechEvent, SpeechRequest, Transcriber } from "../../engine/frontend/transcriber.ts";
import type { Caller } from "../../engine/inputs/caller.ts";
import { SAMPLE_RATE } from "../../engine/inputs/sound/decoders.ts";
import type { EventSource } from "../http/sse.ts";

/** What a segment takes in memory, roughly. */
const BYTES = { segment: 256, character: 4, token: 8, word: 96 };

/** The same caller, with one more way to cancel its work. */
const cancellable = (caller: Caller, signal: AbortSignal): Caller => ({
  signal: AbortSignal.any([caller.signal, signal]),
  client: caller.client,
  priority: caller.priority,
  prepared: () => caller.prepared(),
  hold: (bytes) => caller.hold(bytes),
  holdOutput: (bytes) => caller.holdOutput(bytes),
  mayHold: (bytes) => caller.mayHold(bytes),
});

/** Its events are the text's deltas. The text has no white space at either end. */
export class Transcript implements EventSource<string> {
  text = "";
  /** Its English name. */
  language = "";
  readonly segments: Segment[] = [];
  readonly usage: { outputTokens: number; readonly soundSeconds: number };
  /** White space that is text only if more follows. */
  private held = "";

  private constructor(
    readonly seconds: number,
    private readonly events: AsyncIterator<SpeechEvent>,
    private readonly caller: Caller,
    private readonly stopping: AbortController,
  ) {
    this.usage = { outputTokens: 0, soundSeconds: Math.ceil(seconds) };
    // A generator that waits for its reader would otherwise never clean up.
    caller.signal.addEventListener("abort", () => void events.return?.().catch(() => {}));
  }

  static async start(transcriber: Transcriber, request: SpeechRequest, asker: Caller): Promise<Transcript> {
    const stopping = new AbortController();
    const caller = cancellable(asker, stopping.signal);
    const events = await transcriber.transcribe(request, caller);
    return new Transcript(request.sound.samples / SAMPLE_RATE, events[Symbol.asyncIterator](), caller, stopping);
  }

  async next(): Promise<readonly string[] | undefined> {
    const { done, value: event } = await this.events.next();
    this.caller.signal.throwIfAborted();
    if (done) return undefined;
    if (event.type === "segment") return this.add(event.segment);
    this.language = event.name.toLowerCase();
    return [];
  }

  async finish(): Promise<void> {
    while (await this.next());
  }

  cancel(): void {
    this.stopping.abort();
  }

  private add(segment: Segment): string[] {
    const { text, tokens, words = [] } = segment;
    this.segments.push(segment);
    this.usage.outputTokens += tokens.length;
    this.caller.hold(
      BYTES.segment + text.length * BYTES.character + tokens.length * BYTES.token + words.length * BYTES.word,
    );
    const unsent = this.text === "" ? text.trimStart() : this.held + text;
    const delta = unsent.trimEnd();
    this.held = unsent.slice(delta.length);
    this.text += delta;
    return delta === "" ? [] : [delta];
  }
}
