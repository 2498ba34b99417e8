import type { Checkpoint } from './format.js';
import { RunningTree } from './proofs.js';
import { flaw, type Flaw, type Receipt } from './signatures.js';

export const cutShort = (earlier: Checkpoint, size: number): Flaw =>
  flaw(
    'truncated',
    `The log holds ${size} receipts, but a checkpoint given with it attests ${earlier.size}. It was cut, or exported before that checkpoint.`,
  );

export const rewritten = (earlier: Checkpoint): Flaw =>
  flaw(
    'rewritten',
    `The first ${earlier.size} receipts are not those that the earlier checkpoint attests: the log was rewritten and signed again.`,
  );

/** Follows an export of the whole log, receipt by receipt, and holds none of them. */
export class LogCheck {
  private readonly tree = new RunningTree();
  /** The root at each size that an earlier checkpoint names. */
  private readonly roots: Map<number, Buffer | undefined>;
  /** The first break in the order. */
  disorder: Flaw | undefined;

  constructor(private readonly earlier: readonly Checkpoint[]) {
    this.roots = new Map(earlier.map(({ size }) => [size, undefined]));
    this.roots.set(0, this.tree.root());
  }

  add({ predicate: { log_index: index }, leaf }: Receipt, line: number): void {
    const expected = this.tree.size;
    if (this.disorder) {
      // Only the rest of the file tells a receipt that was moved from one that was removed.
      if (this.disorder.code === 'removed' && index === expected)
        this.disorder = flaw(
          'reordered',
          `Receipt ${index} belongs here, but is on line ${line}.`,
          this.disorder.line,
        );
    } else if (index < expected) {
      this.disorder = flaw('duplicated', `Receipt ${index} appears a second time.`, line);
    } else if (index > expected) {
      this.disorder = flaw(
        'removed',
        `Receipt ${expected} is missing: this line holds receipt ${index}.`,
        line,
      );
    } else {
      this.tree.append(leaf);
      if (this.roots.has(this.tree.size)) this.roots.set(this.tree.size, this.tree.root());
    }
  }

  finish(head: Checkpoint, line: number): Flaw | undefined {
    if (this.disorder) return this.disorder;
    const { size } = this.tree;
    if (size < head.size)
      return flaw(
        'removed',
        `Receipt ${size} is missing: the checkpoint attests ${head.size} receipts.`,
        line,
      );
    if (size > head.size)
      return flaw('root_mismatch', `The checkpoint attests only ${head.size} of the ${size} receipts.`, line);
    if (!this.tree.root().equals(head.root))
      return flaw(
        'root_mismatch',
        'The receipts are signed, but are not those that the checkpoint attests.',
        line,
      );
    for (const earlier of this.earlier) {
      if (earlier.size > size) return cutShort(earlier, size);
      if (!this.roots.get(earlier.size)?.equals(earlier.root)) return rewritten(earlier);
    }
    return undefined;
  }
}
