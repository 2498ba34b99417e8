import { randomBytes } from 'node:crypto';

/** Text that no ledger can shrink, or has seen before. */
export const largeText = (bytes) =>
  randomBytes(Math.ceil(bytes * 0.75))
    .toString('base64')
    .slice(0, bytes);
