// Steps the scheduler and the prefix cache over a fake KV cache, with no model.

import assert from "node:assert/strict";
import { PrefixCache } from "../../../../engine/core/kv-cache/prefix-cache.ts";
import { StandIns } from "../../../../engine/core/kv-cache/stand-ins.ts";
import { Scheduler } from "../../../../engine/core/scheduler/scheduler.ts";
import { PromptTiles } from "../../../../engine/core/vision/prompt-tiles.ts";
import { FakeMemory } from "./fake-memory.ts";

export const run = (base, length) => Array.from({ length }, (_, index) => base * 1000 + index);

/** Its next token is its length, and its drafts are right for `foresight` tokens. */
export function sequenceOf(prompt, output, foresight = 0) {
  return {
    tokens: [...prompt],
    goal: prompt.length + output,
    boundaries: [prompt.length - 1],
    paused: false,
    blocked: false,
    get firstLogits() {
      return this.tokens.length - 1;
    },
    admitted(cached) {
      this.cached ??= cached;
      return true;
    },
    draft(limit) {
      const length = foresight === 0 ? 0 : Math.max(0, Math.min(limit, this.goal - this.tokens.length - 1));
      return {
        tokens: Array.from({ length }, (_, n) => (n < foresight ? this.tokens.length + n : -1)),
        expected: length,
      };
    },
  };
}

const standIns = new StandIns();

/** The steps of an adapter's turn. */
export const TURN = 3;

/** 0 is the base model. */
export function withAdapter(id, sequence) {
  if (id === 0) return sequence;
  sequence.tokens[0] = standIns.salted(`${id}`, sequence.tokens[0]);
  return Object.assign(sequence, { adapter: { id } });
}

/** `parts` are lists of tokens, and `[columns, rows]` under `tile`. */
export function sequenceWithImages(parts, hasAxes, ...rest) {
  const [prompt, images] = [[], []];
  for (const part of parts) {
    const [columns, rows] = part.tile ?? [];
    const tiles = [{ cuts: [], start: prompt.length, length: columns * rows, columns }];
    if (part.tile) images.push({ digest: `${part.tile}`, tiles });
    prompt.push(...(part.tile ? Array(columns * rows).fill(0) : part));
  }
  const tiles = new PromptTiles(images, hasAxes);
  for (const tile of tiles.all) standIns.fill(prompt, tile, tile.nextPosition - tile.position);
  return Object.assign(sequenceOf(prompt, ...rest), { tiles });
}

export function simulation({
  sequences = 4,
  tokens = 64,
  prefill = 16,
  byPriority = false,
  wholeTiles,
  ...settings
} = {}) {
  const policy = {
    ...{ cells: 1024, slots: sequences + 1, prefixCaching: true, stateful: false, hostBytes: 1e9 },
    ...{ idleCells: 0, idleSteps: 0, shortestSwapped: 8, shortestCheckpoint: 8, copyAdvantage: 64 },
    ...settings,
  };
  const memory = settings.memory ?? new FakeMemory(policy);
  const cache = new PrefixCache(memory, policy);
  const limits = { sequences, tokens, rows: Math.max(sequences, Math.min(tokens, 8)), draft: 4, wholeTiles };
  const scheduler = new Scheduler(cache, limits, byPriority);
  const live = new Set();
  const remove = (sequence) => live.delete(sequence) && scheduler.remove(sequence);
  const add = (sequence, origin) => {
    live.add(sequence);
    scheduler.add(sequence, origin);
    return sequence;
  };
  let steps = 0;
  function step(encodes = ++steps % 3 === 0) {
    for (const [sequence, computed] of encodes ? scheduler.progress() : []) {
      for (const tile of sequence.tiles?.all ?? []) tile.rows = tile === sequence.tiles.from(computed) || undefined;
    }
    const feeds = scheduler.plan({
      prefill: (decoders) => (decoders > 0 ? prefill : tokens),
      extra: () => ({ step: 0, token: 0 }),
      turn: TURN,
    });
    assert.ok(new Set(feeds.map(({ sequence }) => sequence.adapter?.id)).size <= 1, "a pass has two adapters");
    const sum = (count) => feeds.reduce((total, feed) => total + count(feed) + feed.draft.length, 0);
    assert.ok(sum(({ start, end }) => end - start) <= limits.tokens || (wholeTiles && feeds.length === 1));
    assert.ok(sum(({ sequence, end }) => (end === sequence.tokens.length ? 1 : 0)) <= limits.rows);
    for (const feed of feeds) memory.decode(feed);
    for (const { sequence, end, draft } of feeds.filter((feed) => feed.end === feed.sequence.tokens.length)) {
      do sequence.tokens.push(sequence.tokens.length);
      while (draft[sequence.tokens.length - 1 - end] === sequence.tokens.at(-1));
    }
    scheduler.record(feeds);
    for (const sequence of live) if (sequence.tokens.length >= sequence.goal) remove(sequence);
    return feeds;
  }
  const finish = () => {
    while (live.size > 0) assert.ok(step().length > 0 || step(true).length > 0, "sequences wait, and nothing runs");
  };
  const serve = (...arrivals) => {
    for (const sequence of arrivals) add(sequence);
    finish();
    return arrivals;
  };
  return { scheduler, policy, memory, cache, live, add, remove, step, finish, serve };
}
