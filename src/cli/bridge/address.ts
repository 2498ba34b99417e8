import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Fault } from '../../core/result.js';

export function gatewayAddress({ state = '.countersign' }: { state?: string }): string {
  const given = process.env.COUNTERSIGN_URL;
  try {
    const url =
      given || (JSON.parse(readFileSync(join(state, 'gateway.json'), 'utf8')) as { url: string }).url;
    return url.replace(/\/+$/, '');
  } catch {
    throw new Fault(
      'usage',
      `No gateway has left its address in ${state}. Start one, or set COUNTERSIGN_URL.`,
    );
  }
}
