// `countersign/verify`: every check is synchronous, and needs no ledger, network or clock.
export { type ExportSummary, ExportVerifier, type Trust, verifyExport } from './check-export.js';
export type { Checkpoint } from './format.js';
export { verifyConsistency, verifyInclusion } from './proofs.js';
export {
  type Flaw,
  type FlawCode,
  type Receipt,
  type TrustedKeys,
  trustKeys,
  type Verdict,
  verifyCheckpoint,
  verifyReceipt,
} from './signatures.js';
