// Counts the threads that are using a vocabulary, so that its native memory is never freed under one.

const FREED = -(2 ** 30);

export type Users = Int32Array<SharedArrayBuffer>;

export const noUsers = (): Users => new Int32Array(new SharedArrayBuffer(4));

export function checkOpen(users: Users): void {
  if (Atomics.load(users, 0) < 0) throw new Error("The model has been closed.");
}

/** For a thread other than the vocabulary's owner. */
export function asUser<Result>(users: Users, work: () => Result): Result {
  Atomics.add(users, 0, 1);
  try {
    checkOpen(users);
    return work();
  } finally {
    Atomics.sub(users, 0, 1);
  }
}

/** True once, and only if no thread is at work. One that was ended in mid-task counts for ever, which costs memory. */
export const shutOut = (users: Users): boolean => Atomics.compareExchange(users, 0, 0, FREED) === 0;
