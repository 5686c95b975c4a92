// The series of one metric, each made when its labels are first seen.

export type Labels = Readonly<Record<string, string>>;

/** Nothing is ever removed, so no label may be a client's text. */
export class Labelled<Value> {
  private readonly series = new Map<string, readonly [Labels, Value]>();

  constructor(private readonly create: () => Value) {}

  /** The labels must always come in one order. */
  at(labels: Labels): Value {
    const key = JSON.stringify(labels);
    const found = this.series.get(key) ?? [labels, this.create()];
    this.series.set(key, found);
    return found[1];
  }

  map<Result>(read: (value: Value) => Result): (readonly [Labels, Result])[] {
    return Array.from(this.series.values(), ([labels, value]) => [labels, read(value)]);
  }
}
