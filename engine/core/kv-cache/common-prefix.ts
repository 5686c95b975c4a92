// The length of the prefix that two lists of tokens share.

/** How many tokens of `part` equal those of `whole` from `offset` on. */
export function commonPrefix(part: ArrayLike<number>, whole: ArrayLike<number>, offset = 0): number {
  const most = Math.min(part.length, whole.length - offset);
  let length = 0;
  while (length < most && part[length] === whole[offset + length]) length++;
  return length;
}
