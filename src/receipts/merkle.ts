import { createHash } from 'node:crypto';

/** Gives the hash of the complete subtree over the leaves [index * 2^level, (index + 1) * 2^level). */
export type ReadNode = (level: number, index: number) => Promise<Buffer>;

const LEAF = Buffer.of(0);
const NODE = Buffer.of(1);

export const leafHash = (payload: Buffer): Buffer =>
  createHash('sha256').update(LEAF).update(payload).digest();

export const nodeHash = (left: Buffer, right: Buffer): Buffer =>
  createHash('sha256').update(NODE).update(left).update(right).digest();

/** The root over complete subtrees that stand side by side, largest first. */
export const joinSubtrees = (subtrees: Buffer[]): Buffer =>
  subtrees.length === 0
    ? createHash('sha256').digest()
    : subtrees.reduceRight((right, left) => nodeHash(left, right));

/** The level of the largest complete subtree with at most `count` leaves. Shifts would wrap at 2^31. */
const levelWithin = (count: number): number => count.toString(2).length - 1;

/** Where RFC 6962 divides a range of two leaves or more. */
const splitOf = (start: number, end: number): number => start + 2 ** levelWithin(end - start - 1);

/** The hashes of the complete subtrees that end at a new leaf, level 0 first. */
export async function appendLeaf(index: number, leaf: Buffer, read: ReadNode): Promise<Buffer[]> {
  const siblings: Promise<Buffer>[] = [];
  for (let level = 0, at = index; at % 2 === 1; level++, at = (at - 1) / 2)
    siblings.push(read(level, at - 1));
  const hashes = [leaf];
  let hash = leaf;
  for (const sibling of await Promise.all(siblings)) {
    hash = nodeHash(sibling, hash);
    hashes.push(hash);
  }
  return hashes;
}

async function rangeHash(start: number, end: number, read: ReadNode): Promise<Buffer> {
  const subtrees: Buffer[] = [];
  for (let at = start; at < end;) {
    const level = levelWithin(end - at);
    subtrees.push(await read(level, at / 2 ** level));
    at += 2 ** level;
  }
  return joinSubtrees(subtrees);
}

export const rootHash = (size: number, read: ReadNode): Promise<Buffer> => rangeHash(0, size, read);

/** RFC 6962's audit path, from the leaf up. Needs `0 <= index < size`. */
export async function inclusionProof(index: number, size: number, read: ReadNode): Promise<Buffer[]> {
  if (!(index >= 0 && index < size)) throw new RangeError(`A log of ${size} has no leaf ${index}.`);
  const proof: Buffer[] = [];
  for (let start = 0, end = size; end - start > 1;) {
    const split = splitOf(start, end);
    if (index < split) {
      proof.unshift(await rangeHash(split, end, read));
      end = split;
    } else {
      proof.unshift(await rangeHash(start, split, read));
      start = split;
    }
  }
  return proof;
}

/** RFC 6962's proof that the first `to` leaves extend the first `from`. Needs `0 < from <= to`. */
export async function consistencyProof(from: number, to: number, read: ReadNode): Promise<Buffer[]> {
  if (!(from > 0 && from <= to)) throw new RangeError(`No proof leads from size ${from} to size ${to}.`);
  const proof: Buffer[] = [];
  let start = 0;
  let end = to;
  while (from < end) {
    const split = splitOf(start, end);
    if (from <= split) {
      proof.unshift(await rangeHash(split, end, read));
      end = split;
    } else {
      proof.unshift(await rangeHash(start, split, read));
      start = split;
    }
  }
  // A subtree that starts at 0 is the old root, which the verifier already has.
  if (start > 0) proof.unshift(await rangeHash(start, end, read));
  return proof;
}
