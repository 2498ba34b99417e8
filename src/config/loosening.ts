import { isDeepStrictEqual } from 'node:util';
import { isMap, isScalar, parseDocument } from 'yaml';
import { isObject } from '../core/json.js';
import type { Config } from './schema.js';

/** Without one of these, its default applies: no token, the `admin` token, the built-in policy, every right. */
const NEVER_DROPPED = ['agents', 'approvers', 'policies', 'oidc', 'oidc.agents', 'oidc.approvers', 'rights'];

/** These have a default that restricts less, so only the text shows whether one was emptied on purpose. */
const NEVER_UNWRITTEN = ['tools', 'budgets', 'risk', 'approvals'];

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

const isSame = (before: Version, after: Version, key: string): boolean =>
  isDeepStrictEqual(section(before, key), section(after, key));

const isStartOf = (part: unknown, whole: unknown): boolean =>
  isDeepStrictEqual(part, Array.isArray(part) && Array.isArray(whole) ? whole.slice(0, part.length) : whole);

/** The top-level keys of a YAML text, each with its text. A key with nothing under it counts as absent. */
function sectionsIn(text: string): { key: string; text: string }[] {
  const { contents } = parseDocument(text);
  if (!isMap(contents)) return [];
  return contents.items.flatMap(({ key, value }) =>
    isScalar(key) && value && !(isScalar(value) && value.value === null)
      ? { key: String(key.value), text: text.slice(key.range[0], value.range[1]) }
      : [],
  );
}

const isTextStart = (part: string, whole: string): boolean =>
  part.trimEnd().length < whole.trimEnd().length && whole.startsWith(part.trimEnd());

/** The sections that a file may have lost some of, if it ends sooner than it did. A save may also hold an edit. */
function cutFrom(before: string, after: string): string[] {
  if (isTextStart(after, before)) return [...GRANTING, ...RESTRICTING, 'packs'];
  const last = sectionsIn(after).at(-1);
  const was = sectionsIn(before).find(({ key }) => key === last?.key);
  return last && was && isTextStart(last.text, was.text) ? [last.key] : [];
}

function lostSections(before: Version, after: Version): string[] {
  const keysOf = ({ texts }: Version) =>
    [...texts.values()].flatMap((text) => sectionsIn(text ?? '').map(({ key }) => key));
  const [had, has] = [keysOf(before), keysOf(after)];
  const lost = [
    ...NEVER_DROPPED.filter((key) => section(before, key) !== undefined && section(after, key) === undefined),
    ...NEVER_UNWRITTEN.filter(
      (key) => had.includes(key) && !has.includes(key) && !isSame(before, after, key),
    ),
  ];
  return lost.filter((key) => !lost.some((other) => key.startsWith(`${other}.`)));
}

/** Why a change may be a save that stopped part-way, and would let more through than was meant. */
export function suspectedLoosening(before: Version, after: Version): string | undefined {
  const lost = lostSections(before, after);
  if (lost.length > 0) return `The config has lost its ${lost.join(', ')}`;

  const loosens = (key: string) =>
    GRANTING.includes(key)
      ? !isStartOf(section(after, key), section(before, key))
      : [...RESTRICTING, 'packs'].includes(key) && !isSame(before, after, key);
  for (const [file, text] of after.texts) {
    const earlier = before.texts.get(file);
    const changed =
      text !== null && typeof earlier === 'string' ? cutFrom(earlier, text).filter(loosens) : [];
    if (changed.length > 0) return `${file} has lost its end, which changes ${changed.join(', ')}`;
  }
  return undefined;
}
