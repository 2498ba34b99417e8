import { joinSubtrees, nodeHash } from './merkle.js';

const HASH_BYTES = 32;

const isCount = (value: number): boolean => Number.isSafeInteger(value) && value >= 0;
const half = (value: number): number => Math.floor(value / 2);

/** For each hash of the path from node `index` up, whether it stands to the left. `last` is that level's last node. */
function sidesOfPath(index: number, last: number): boolean[] {
  const onLeft: boolean[] = [];
  for (let at = index, end = last; end > 0; at = half(at), end = half(end)) {
    if (at % 2 === 1) onLeft.push(true);
    else if (at < end) onLeft.push(false);
  }
  return onLeft;
}

const fits = (path: Buffer[], onLeft: boolean[]): boolean =>
  path.length === onLeft.length && path.every((hash) => hash.length === HASH_BYTES);

const climb = (start: Buffer, path: Buffer[], onLeft: boolean[]): Buffer =>
  path.reduce(
    (hash, sibling, step) => (onLeft[step] ? nodeHash(sibling, hash) : nodeHash(hash, sibling)),
    start,
  );

export interface TreeHead {
  size: number;
  root: Buffer;
}

/** Whether `proof` puts the leaf with hash `leaf` at `index` in the tree. */
export function verifyInclusion(leaf: Buffer, index: number, tree: TreeHead, proof: Buffer[]): boolean {
  if (!isCount(index) || !isCount(tree.size) || index >= tree.size || leaf.length !== HASH_BYTES)
    return false;
  const onLeft = sidesOfPath(index, tree.size - 1);
  return fits(proof, onLeft) && climb(leaf, proof, onLeft).equals(tree.root);
}

/** Whether `proof` shows that `later` starts with all the leaves of `earlier`, which must have some. */
export function verifyConsistency(earlier: TreeHead, later: TreeHead, proof: Buffer[]): boolean {
  if (!isCount(earlier.size) || !isCount(later.size)) return false;
  if (earlier.size === 0 || earlier.size > later.size) return false;
  if (earlier.size === later.size) return proof.length === 0 && earlier.root.equals(later.root);

  // The path starts at the largest complete subtree that ends with the earlier tree's last leaf.
  let index = earlier.size - 1;
  let last = later.size - 1;
  while (index % 2 === 1) [index, last] = [half(index), half(last)];
  const [start, ...path] = index === 0 ? [earlier.root, ...proof] : proof;
  const onLeft = sidesOfPath(index, last);
  if (start?.length !== HASH_BYTES || !fits(path, onLeft)) return false;
  const earlierSubtrees = [start, ...path.filter((_hash, step) => onLeft[step])].reverse();
  return joinSubtrees(earlierSubtrees).equals(earlier.root) && climb(start, path, onLeft).equals(later.root);
}

/** The root of a log that is read once from its start, in memory logarithmic in its size. */
export class RunningTree {
  size = 0;
  private readonly subtrees: Buffer[] = [];

  append(leaf: Buffer): void {
    let completed = 0;
    for (let at = this.size++; at % 2 === 1; at = half(at)) completed++;
    this.subtrees.push(joinSubtrees([...this.subtrees.splice(this.subtrees.length - completed), leaf]));
  }

  root(): Buffer {
    return joinSubtrees(this.subtrees);
  }
}
