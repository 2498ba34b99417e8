import { target } from '../measure.mjs';
import { measureVerify } from '../verify.mjs';

export async function verify({ size }) {
  const { receipts, verifyMs, bareMs, peakMb } = await measureVerify(size(100_000, 5000));
  const name = `verify ${receipts.toLocaleString('en')} receipts / bare Ed25519 checks`;
  return {
    targets: [target(name, { value: verifyMs, baseline: bareMs, atMost: 2 })],
    notes: [`receipts verify peaked at ${Math.round(peakMb)} MB`],
  };
}
