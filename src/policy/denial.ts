/** Why a step says no. `reason` goes into receipts, so only `detail` may quote the call or an upstream. */
export interface Denial {
  reason: string;
  detail?: string;
}

export type Checked<T> = { ok: true; value: T } | ({ ok: false } & Denial);

/** Hears what each step of judging found, for `policy explain`. */
export type Trace = (step: string, note: string) => void;

export const deny = (reason: string, detail?: string): { ok: false } & Denial => ({
  ok: false,
  reason,
  detail,
});

export const unevaluable = (what: string, problem: string): string =>
  `${what} could not be evaluated: ${problem}`;
