import { isDeepStrictEqual } from 'node:util';
import { isObject } from '../core/json.js';
import type { Config } from './schema.js';

/** Without one of these, its default applies: no token, the `admin` token, the built-in policy, every right. */
const NEVER_DROPPED = ['agents', 'approvers', 'policies', 'oidc', 'oidc.agents', 'oidc.approvers', 'rights'];

/** Lists that grant something, so that losing their last entries whole lets less through. */
const GRANTING = ['servers', 'agents', 'approvers', 'policies', 'rights'];
const RESTRICTING = ['tools', 'budgets', 'risk', 'approvals', 'oidc'];

/** A config, and the text of each file that it was read from. */
export interface Version {
  config: Config;
  texts: Map<string, string | null>;
}

const section = ({ config }: Version, key: string): unknown =>
  key.split('.').reduce<unknown>((part, name) => (isObject(part) ? part[name] : undefined), config);

const isStartOf = (part: unknown, whole: unknown): boolean =>
  isDeepStrictEqual(part, Array.isArray(part) && Array.isArray(whole) ? whole.slice(0, part.length) : whole);

function isCutShort(before?: string | null, after?: string | null): boolean {
  if (typeof before !== 'string' || typeof after !== 'string') return false;
  const left = after.trimEnd();
  return left.length < before.trimEnd().length && before.startsWith(left);
}

/** Why a change may be a save that stopped part-way, and would let more through than was meant. */
export function suspectedLoosening(before: Version, after: Version): string | undefined {
  const dropped = NEVER_DROPPED.filter(
    (key) => section(before, key) !== undefined && section(after, key) === undefined,
  );
  const outermost = dropped.filter((key) => !dropped.some((other) => key.startsWith(`${other}.`)));
  if (dropped.length > 0) return `The config has lost its ${outermost.join(', ')}`;

  const cut = [...after.texts].find(([file, text]) => isCutShort(before.texts.get(file), text));
  if (!cut) return undefined;
  const changed = [
    ...GRANTING.filter((key) => !isStartOf(section(after, key), section(before, key))),
    ...[...RESTRICTING, 'packs'].filter(
      (key) => !isDeepStrictEqual(section(after, key), section(before, key)),
    ),
  ];
  return changed.length > 0 ? `${cut[0]} has lost its end, which changes ${changed.join(', ')}` : undefined;
}
