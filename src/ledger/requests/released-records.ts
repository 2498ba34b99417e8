import type { FrozenPart, RequestRecord } from '../../core/record.js';

/** The keys of `verdict.frozen` in ledger formats 1 and 2. */
const RELEASED_KEYS: Record<FrozenPart, string> = {
  definition: "The tool's definition",
  address: "The server's address",
  kind: 'The kind of this tool',
  effectKey: 'The effect key',
  call: 'The call to send',
};

/** Those formats kept an overrun only in the words of the question, and set no bound to the consent. */
const RELEASED_OVERRUN = /^It is over the budget (.+)$/;

/** A record of any released format, in today's. Done on reading, so that an upgrade rewrites no rows. */
export function upgraded(record: RequestRecord): RequestRecord {
  const frozen: Record<string, string | undefined> | undefined = record.verdict?.frozen;
  if (!frozen || !(RELEASED_KEYS.call in frozen)) return record;
  for (const [part, key] of Object.entries(RELEASED_KEYS)) {
    frozen[part] = frozen[key];
    delete frozen[key];
  }
  const budget = RELEASED_OVERRUN.exec(record.reason ?? '')?.[1];
  if (record.asked && budget !== undefined) record.asked.over = [{ budget, by: 'Infinity' }];
  return record;
}
