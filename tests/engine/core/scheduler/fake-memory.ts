// A fake KV cache that checks what each sequence would attend to.

import assert from "node:assert/strict";

const fingerprint = (before, token) => (Math.imul(before, 31) + token + 1) | 0;

/**
 * A cache with libllama's rules and no model. A cell remembers which prefix it was computed from, so a forward pass
 * over the wrong cells, or from the wrong running state, fails.
 */
export class FakeMemory {
  cells = new Set();
  /** For each slot, the fingerprint and the length of the prefix that its state is right for. */
  states = new Map();
  liveSnapshots = new Set();
  computed = 0;

  constructor({ cells, slots, stateful }) {
    Object.assign(this, { capacity: cells, slots, stateful });
  }

  cellsOf(slot, start = 0, end = -1) {
    assert.ok(slot >= 0 && slot < this.slots);
    const within = (cell) => cell.position >= start && (end < 0 || cell.position < end);
    return [...this.cells].filter((cell) => cell.slots.has(slot) && within(cell));
  }

  share(from, to, start, end) {
    for (const cell of this.cellsOf(from, start, end)) cell.slots.add(to);
    this.states.set(to, this.states.get(from));
  }

  remove(slot, start, end = -1) {
    for (const cell of this.cellsOf(slot, start, end)) {
      cell.slots.delete(slot);
      if (cell.slots.size === 0) this.cells.delete(cell);
    }
    const state = this.states.get(slot);
    if (start === 0 && end < 0) this.states.delete(slot);
    else if (end < 0 && state && start < state.length) {
      // Only the tokens of the last pass can be taken back.
      if (this.stateful && !state.earlier?.has(start)) return false;
      this.states.set(slot, { print: state.earlier?.get(start), length: start });
    }
    return true;
  }

  snapshot(slot, part, limit) {
    const cells = part === "all" ? this.cellsOf(slot).map(({ position, print }) => ({ position, print })) : [];
    const { print, length } = this.states.get(slot) ?? {};
    const bytes = 100 * cells.length + (this.stateful ? 500 : 0);
    if (bytes > limit) return undefined;
    const snapshot = {
      bytes,
      free: () => assert.ok(this.liveSnapshots.delete(snapshot), "freed twice"),
      loadInto: (target) => {
        assert.ok(this.liveSnapshots.has(snapshot), "loaded after it was freed");
        if (part === "all") this.remove(target, 0);
        for (const cell of cells) this.add({ ...cell, slots: new Set([target]) });
        this.states.set(target, { print, length });
        return true;
      },
    };
    this.liveSnapshots.add(snapshot);
    return snapshot;
  }

  add(cell) {
    this.cells.add(cell);
    assert.ok(this.cells.size <= this.capacity, "more cells than the cache has");
  }

  decode({ sequence, slot, start, end, draft }) {
    const positionOf = (index) => {
      const tile = sequence.tiles?.from(index);
      if (tile === undefined || tile.start > index) return sequence.tiles?.positionOf(index) ?? index;
      assert.ok(tile.rows && start >= tile.start && end <= tile.end && draft.length === 0, "rows are fed with tokens");
      return sequence.tiles.positionsIn(tile, index, index + 1)[0];
    };
    const prints = [0];
    for (const token of [...sequence.tokens.slice(0, end), ...draft]) prints.push(fingerprint(prints.at(-1), token));
    const held = this.cellsOf(slot).sort((a, b) => a.position - b.position);
    assert.deepEqual(
      held.map(({ print }) => print),
      prints.slice(1, start + 1),
    );
    if (this.stateful) assert.equal(this.states.get(slot)?.print ?? 0, prints[start]);
    const earlier = new Map();
    for (let index = start; index < prints.length - 1; index++) {
      this.add({ position: positionOf(index), print: prints[index + 1], slots: new Set([slot]) });
      earlier.set(positionOf(index), prints[index]);
      this.computed++;
    }
    this.states.set(slot, { print: prints.at(-1), length: positionOf(prints.length - 2) + 1, earlier });
  }
}
