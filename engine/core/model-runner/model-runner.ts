// The model runner: runs one scheduled batch through the model, and samples each sequence's next tokens.

import type { Rows } from "../../../ffi/context.ts";
import { type Pick, sample } from "../../../ffi/sampler.ts";
import type { Handle } from "../../../ffi/symbols.ts";
import { commonPrefix } from "../kv-cache/common-prefix.ts";
import type { LoadedModel } from "../model-loader/load.ts";
import { type BatchItem, paddedSize } from "../scheduler/batch.ts";
import type { Sequence } from "./sequence.ts";

/** A batch item, and the index of its first token in the forward pass. */
export interface Input {
  readonly item: BatchItem<Sequence>;
  readonly offset: number;
  /** Whether every one of its tokens gives logits. */
  readonly decodes: boolean;
}

/** A sequence with the logits for its next token. It has no `input` if they were held from an earlier step. */
export interface Row {
  readonly sequence: Sequence;
  readonly logits: Handle;
  readonly input?: Input;
}

/** How long a step waits for grammar masks in all. A sequence whose mask is slower skips the step. */
const maskWaitMs = 10;

export class ModelRunner {
  constructor(private readonly loaded: LoadedModel) {}

  /** Writes the batch's tokens, drafts included, into the context's input buffers. */
  prepare(batch: readonly BatchItem<Sequence>[]): Input[] {
    const { context } = this.loaded;
    return batch.map((item) => {
      const { sequence, slot, start, end, draft, padding = 0 } = item;
      const { firstLogits } = sequence;
      const input = { item, offset: context.fed, decodes: start >= firstLogits };
      const lag = start - sequence.tiles.positionOf(start);
      let index = start;
      for (const token of [...sequence.slice(start, end), ...draft, ...new Array<number>(padding).fill(0)]) {
        context.feed(token, slot, index - lag, index++ >= firstLogits);
      }
      return input;
    });
  }

  /** Starts the forward pass on what `prepare` wrote, prefill and decode alike, and returns its number of tokens. */
  forward(inputs: readonly Input[]): number {
    const { context, model } = this.loaded;
    const { fed } = context;
    const last = inputs.at(-1)?.item;
    const image = last && this.imageRows(last);
    // Padding is a draft that is always rejected, which a recurrent state could not take back.
    const pads = context.lookup === "paged" && !model.recurrent && !image && inputs.every(({ decodes }) => decodes);
    const padding = pads ? Math.min(paddedSize(fed), context.shape.rows) - fed : 0;
    const end = last === undefined ? 0 : last.sequence.tiles.positionOf(last.end) + last.draft.length;
    for (let count = 0; count < padding; count++) context.feed(0, last?.slot ?? 0, end + count, true);
    context.decode(image);
    if (padding > 0) context.remove(last?.slot ?? 0, end);
    return fed;
  }

  /** The inputs that have logits for their sequences' next tokens. */
  rows(inputs: readonly Input[]): Row[] {
    return inputs.flatMap((input) => this.nextRow(input) ?? []);
  }

  /** Samples for the inputs that have next-token logits, and for any of `all` that holds some. Returns those. */
  sample(inputs: readonly Input[], all: Iterable<Sequence>): Sequence[] {
    for (const input of inputs) this.computePromptLogprobs(input);
    const rows = this.rows(inputs);
    for (const sequence of all) {
      if (sequence.heldLogits !== undefined) rows.push({ sequence, logits: sequence.heldLogits });
    }
    this.sampleAndVerify(rows);
    return rows.map(({ sequence }) => sequence);
  }

  private imageRows({ sequence: { tiles }, start, end }: BatchItem<Sequence>): Rows | undefined {
    const tile = tiles.from(start);
    if (tile?.rows === undefined || tile.start > start) return undefined;
    const { model, limits } = this.loaded;
    return {
      rows: tile.rows.subarray((start - tile.start) * model.inputWidth, (end - tile.start) * model.inputWidth),
      image: { positions: tiles.positionsIn(tile, start, end), bidirectional: limits.wholeTiles ?? false },
    };
  }

  private logits({ item, offset }: Input, position: number): Handle {
    return this.loaded.context.logits(offset + position - item.start);
  }

  private computePromptLogprobs(input: Input): void {
    const { sequence, end } = input.item;
    const picks: Pick[] = [];
    for (let position = sequence.firstLogits; position < Math.min(end, sequence.tokens.length - 1); position++) {
      picks.push(sequence.promptLogprobRequest(this.logits(input, position), position));
    }
    if (picks.length === 0) return;
    for (const [index, picked] of sample(this.loaded.threads, picks).entries()) {
      sequence.scorer.notePrompt(picked, (picks[index] as Pick).logits);
    }
  }

  /** There are logits for the next token if the forward pass had exactly the tokens that the sequence now has. */
  private nextRow(input: Input): Row | undefined {
    const { sequence, end, draft } = input.item;
    const { tokens } = sequence;
    if (sequence.over || end + commonPrefix(draft, tokens, end) < tokens.length) return undefined;
    return { sequence, logits: this.logits(input, tokens.length - 1), input };
  }

  /**
   * This is also the verification of speculative decoding. A token is sampled as if there were no draft. If it equals
   * the draft token, the logits after it are already there and the sequence samples again. So no output changes.
   */
  private sampleAndVerify(first: readonly Row[]): void {
    const deadline = performance.now() + maskWaitMs;
    for (let rows = first; rows.length > 0; ) {
      const ready = rows.flatMap((row) => {
        const waitMs = row.sequence.blocked ? 0 : deadline - performance.now();
        const pick = attempt(row.sequence, () => row.sequence.sampleRequest(row.logits, waitMs));
        return pick === undefined ? [] : [{ ...row, pick }];
      });
      const picks = sample(
        this.loaded.threads,
        ready.map(({ pick }) => pick),
      );
      rows = ready.flatMap(({ sequence, input }, index) => {
        attempt(sequence, () => sequence.acceptSample(picks[index] ?? { token: undefined }));
        return (input !== undefined && this.nextRow(input)) || [];
      });
    }
  }
}

/** An error in one sequence, such as a grammar's work limit, fails that sequence alone. */
export function attempt<T>(sequence: Sequence, work: () => T): T | undefined {
  try {
    return work();
  } catch (error) {
    sequence.failure = (error as Error).message;
    return undefined;
  }
}
