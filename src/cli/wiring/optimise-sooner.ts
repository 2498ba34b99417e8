import { setFlagsFromString } from 'node:v8';

const BYTECODE_BUDGET = 1500;

/**
 * Most of a call's code runs once for each call, so Node 20 optimises it only after many thousands of calls, which a
 * gateway may never see. Later versions have a quick compiler for such code, and no such flag.
 */
export function optimiseSooner(): void {
  if (!process.versions.node.startsWith('20.')) return;
  setFlagsFromString(`--interrupt-budget=${BYTECODE_BUDGET}`);
  setFlagsFromString('--no-lazy-feedback-allocation');
}
