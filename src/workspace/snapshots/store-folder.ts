import { homedir } from 'node:os';
import { isAbsolute, join, resolve } from 'node:path';

export function storeFolder({ COUNTERSIGN_SNAPSHOTS: named, XDG_STATE_HOME: state } = process.env): string {
  if (named) return resolve(named);
  return join(
    state && isAbsolute(state) ? state : join(homedir(), '.local', 'state'),
    'countersign',
    'snapshots',
  );
}
