import { setFlagsFromString } from 'node:v8';

/** About a tenth of the default. With much less, compiling takes more time than it saves. */
const BYTECODE_BUDGET = 6000;

/**
 * Most of a call's code runs once for each call, so Node 20 would optimise it only after many thousands of calls.
 * Later versions have a quick compiler for such code, and no such flag.
 */
export function optimiseSooner(): void {
  if (process.versions.node.startsWith('20.')) setFlagsFromString(`--interrupt-budget=${BYTECODE_BUDGET}`);
}
