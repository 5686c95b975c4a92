// The engine core of a model that generates. It holds the sequences, and advances them one step at a time.

import { Attribute, Tokenizer, tokenTable } from "../../ffi/tokenizer.ts";
import type { AdapterFile, Job } from "../protocol/job.ts";
import type { Update } from "../protocol/messages.ts";
import type { EngineStats } from "../protocol/stats.ts";
import { ResidentAdapters } from "./adapters/resident-adapters.ts";
import { type Speculator, speculatorFor } from "./guessers/speculator.ts";
import { PrefixCache } from "./kv-cache/prefix-cache.ts";
import { StandIns } from "./kv-cache/stand-ins.ts";
import { turnBoundaries } from "./kv-cache/turn-boundaries.ts";
import type { LoadedModel } from "./model-loader/load.ts";
import { ModelRunner } from "./model-runner/model-runner.ts";
import { Overlap } from "./model-runner/overlap.ts";
import { Sequence } from "./model-runner/sequence.ts";
import type { Profile } from "./profile.ts";
import type { BatchItem } from "./scheduler/batch.ts";
import { CostModel } from "./scheduler/cost-model.ts";
import { Scheduler } from "./scheduler/scheduler.ts";
import { CompiledGrammars } from "./structured-output/compiled-grammars.ts";
import { ImageEncoder } from "./vision/image-encoder.ts";
import { PromptTiles } from "./vision/prompt-tiles.ts";

type Send = (updates: Update[]) => void;

/** How much of a step goes to reading a new adapter. */
const adapterReadMs = 10;

export class EngineCore {
  private readonly sequences = new Map<number, Sequence>();
  private readonly cache: PrefixCache;
  private readonly scheduler: Scheduler<Sequence>;
  private readonly runner: ModelRunner;
  private readonly overlap: Overlap;
  private readonly attributes: Uint16Array;
  private readonly standIns = new StandIns();
  private readonly images: ImageEncoder<Sequence> | undefined;
  private readonly speculator: Speculator | undefined;
  private readonly adapters: ResidentAdapters;
  private readonly unchecked: AdapterFile[] = [];
  private grammars: CompiledGrammars | undefined;
  private lastFlush = 0;

  constructor(
    private readonly loaded: LoadedModel,
    private readonly costs: CostModel = new CostModel(loaded.kernels, loaded.guessing?.relativeCost),
    byPriority = false,
    adapterBytes = 0,
  ) {
    this.cache = new PrefixCache(loaded.context, loaded.policy);
    this.scheduler = new Scheduler(this.cache, loaded.limits, byPriority);
    this.adapters = new ResidentAdapters(loaded.model, loaded.context, adapterBytes);
    this.runner = new ModelRunner(loaded);
    this.overlap = new Overlap(loaded, this.runner, costs);
    this.attributes = tokenTable(loaded.model).attributes;
    this.images = loaded.vision && new ImageEncoder(loaded.vision);
    this.speculator = speculatorFor(loaded, this.attributes.length);
  }

  /** Whether a step has anything to do. */
  get busy(): boolean {
    if (this.overlap.isPending || this.unchecked.length > 0) return true;
    return this.images?.busy || this.sequences.values().some((sequence) => !sequence.paused);
  }

  get stats(): EngineStats {
    return this.scheduler.stats;
  }

  useMarkers(tokens: readonly number[]): void {
    this.grammars = new CompiledGrammars(Tokenizer.create(this.loaded.model, tokens));
  }

  submit(id: number, job: Job, generated: readonly number[]): void {
    if (job.grammar !== undefined && this.grammars === undefined) throw new Error("A grammar came before the markers");
    const isControl = (token: number): boolean => ((this.attributes[token] ?? 0) & Attribute.control) !== 0;
    const tiles = new PromptTiles(job.images ?? [], this.loaded.model.hasAxes);
    // The next request may well ask something else of the same images.
    const afterImages = tiles.all.slice(-1).map(({ end }) => end);
    const sequence = new Sequence(id, job, generated, {
      vocabularySize: this.attributes.length,
      boundaries: this.loaded.policy.stateful ? [...turnBoundaries(job.prompt, isControl), ...afterImages] : [],
      grammar: job.grammar === undefined ? undefined : this.grammars?.lease(job.grammar),
      ngrams: this.loaded.ngrams,
      tiles,
      standIns: this.standIns,
    });
    this.sequences.set(id, sequence);
    this.scheduler.add(sequence, job.origin);
  }

  /** Takes a file that it has asked for. */
  receiveImage(digest: string, file: Uint8Array): void {
    this.images?.receive(digest, file);
  }

  /** Reads it between steps, and then says whether it can be applied. */
  checkAdapter(file: AdapterFile): void {
    this.unchecked.push(file);
  }

  forgetAdapter(id: number): void {
    this.adapters.forget(id);
  }

  resetCache(): void {
    this.cache.reset();
  }

  /** Runs one token through the model, past the scheduler, so that no counter moves. Only while it is not busy. */
  probe(): void {
    const { context } = this.loaded;
    this.cache.lend((slot) => {
      context.feed(0, slot, 0, true);
      context.decode();
      context.wait();
    });
  }

  pause(id: number, paused: boolean): void {
    const sequence = this.sequences.get(id);
    if (sequence !== undefined) sequence.paused = paused;
  }

  cancel(id: number): void {
    const sequence = this.sequences.get(id);
    if (sequence === undefined) return;
    this.sequences.delete(id);
    this.scheduler.remove(sequence);
    this.overlap.forget(sequence);
    this.speculator?.guesser.forget(sequence);
    sequence.free();
  }

  /** Schedules a batch, runs it, and records the result. The tokens that it reports may be the last step's. */
  step(profile: Profile, send: Send): "worked" | "waited" {
    profile.lap("between");
    const began = performance.now();
    const unadapted: Sequence[] = [];
    const inputs = this.overlap.ahead(() => this.runner.prepare(this.plan(unadapted)));
    const batch = inputs.map(({ item }) => item);
    const { speculator, costs } = this;
    profile.lap("plan");
    this.overlap.notePassBegins();
    if (batch.length > 0) {
      profile.count(this.runner.forward(inputs));
      speculator?.guesser.noteForward();
    }
    profile.lap("forward");
    const sampled = this.overlap.collect();
    if (!this.overlap.defer(inputs, this.sequences.values(), (all) => speculator?.wouldGuess(all, costs) ?? false)) {
      profile.lap("pick");
      this.overlap.waitFor(batch);
      profile.lap("forward");
      for (const sequence of this.runner.sample(inputs, this.sequences.values())) sampled.add(sequence);
    }
    profile.lap("pick");
    this.scheduler.record(batch);
    speculator?.guesser.follow(inputs);
    this.report([...sampled, ...unadapted], send, performance.now() - began);
    profile.lap("report");
    if (!this.overlap.isPending) speculator?.propose(batch, costs);
    profile.lap("guess");
    const encoded = this.encodeImages(batch, send);
    profile.lap("images");
    return this.readAdapter(send) || batch.length > 0 || encoded ? "worked" : "waited";
  }

  /** Sends every token that has not been sent. */
  flush(send: Send): void {
    const updates: Update[] = [];
    for (const [id, sequence] of this.sequences) {
      const [progress, failure] = [sequence.report(), sequence.failure];
      if (failure !== undefined) updates.push({ id, failure });
      else if (progress !== undefined) updates.push({ id, progress });
    }
    if (updates.length === 0) return;
    this.lastFlush = performance.now();
    send(updates);
  }

  /** Plans a batch, and sets its adapter. If that cannot be had, its sequences fail, and are added to `failed`. */
  private plan(failed: Sequence[]): BatchItem<Sequence>[] {
    const batch = this.scheduler.plan(this.costs);
    const [first] = batch;
    try {
      if (first !== undefined) this.adapters.use(first.sequence.adapter);
      return batch;
    } catch (error) {
      if (first?.sequence.adapter === undefined) throw error;
      for (const { sequence } of batch)
        sequence.failure = `The adapter could not be loaded. ${(error as Error).message}`;
      failed.push(...batch.map(({ sequence }) => sequence));
      return [];
    }
  }

  /** Gives a new adapter its part of a step. False if there is none. */
  private readAdapter(send: Send): boolean {
    const [file] = this.unchecked;
    if (file === undefined) return false;
    try {
      if (!this.adapters.read(file, adapterReadMs)) return true;
      this.adapters.use(file);
      send([{ id: file.id, adapted: true }]);
    } catch (error) {
      this.adapters.forget(file.id);
      send([{ id: file.id, failure: (error as Error).message }]);
    }
    this.unchecked.shift();
    return true;
  }

  /** Gives the vision tower its part of a step. False if it did nothing. */
  private encodeImages(batch: readonly BatchItem<Sequence>[], send: Send): boolean {
    const { images, sequences } = this;
    if (images === undefined) return false;
    const ask = (id: number, digest: string): void => send([{ id, wants: digest }]);
    images.update(this.scheduler.progress(), ask);
    if (!images.busy) return false;
    const othersRun = sequences.size > 1;
    // Between two tokens of a stream there is a pass of an image's rows or a turn of the tower, but not both.
    if (othersRun && batch.some(({ sequence, start }) => (sequence.tiles.from(start)?.start ?? start + 1) <= start)) {
      return false;
    }
    this.flush(send);
    const worked = images.advance(othersRun);
    const failed = [...sequences.values()].filter(({ over }) => over);
    if (failed.length > 0) this.report(failed, send, 0);
    return worked;
  }

  /** Sends first, because releasing a sequence may copy its KV cache to the host, which takes a while. */
  private report(sampled: readonly Sequence[], send: Send, stepMs: number): void {
    const over = sampled.filter((sequence) => sequence.over);
    const urgent = over.length > 0 || sampled.some((sequence) => sequence.awaitsFirstToken);
    // Tokens wait for another step only if one as long as this would end in time.
    if (urgent || performance.now() + stepMs - this.lastFlush >= this.loaded.reportEveryMs) this.flush(send);
    for (const sequence of over) this.cancel(sequence.id);
  }
}
