// From what a call would do to how far it reaches, given what a snapshot can hold.
import { existsSync } from 'node:fs';
import { relative } from 'node:path';
import type { HookRules, Reach } from '../config/hook-schema.js';
import type { Result } from '../core/result.js';
import { git } from './git.js';
import { createPlaces, type Guarded, type Placed } from './places.js';
import { among } from './shell/globs.js';
import type { Findings } from './shell/state.js';
import type { Snapshot, Snapshots } from './snapshots/index.js';
import { isWithin } from './snapshots/paths.js';

const ORDER: Reach[] = ['read', 'workspace', 'machine', 'outside'];
const REASONS_MAX = 3;

export interface Judging {
  rules: HookRules;
  /** The workspace, or why this folder is none. */
  root: Result<string>;
  guarded: Guarded;
  snapshots: () => Promise<Pick<Snapshots, 'take'>>;
  /** The call changes nothing but the paths that it names. */
  onlyNamed?: boolean;
}

export interface Judged {
  reach: Reach;
  /** Sentences that say what takes it beyond the workspace. */
  why: string[];
  snapshot?: Snapshot;
}

/** What this touch could destroy that the snapshot does not hold, and that no build makes again. */
function whyUnheld(
  { root, unheld }: Snapshot,
  { path, use, by, somewhere }: Placed,
  rules: HookRules,
): string | undefined {
  if (!['writes', 'removes', 'untracked', 'changes'].includes(use)) return undefined;
  const isRebuilt = (each: string) =>
    relative(root, each)
      .split('/')
      .some((name) => among(name, rules.rebuilt));
  const isEdited = (file: string) =>
    git(root, ['status', '--porcelain', '-uno', '--', `:(literal)${file}`]) !== '';
  const lost = unheld.find((each) => {
    if (isWithin(path, each.path))
      return use !== 'changes' && use !== 'untracked' && !isRebuilt(path) && existsSync(path);
    if (isRebuilt(each.path) || !isWithin(each.path, use === 'changes' ? root : path)) return false;
    if (each.kind === 'pushed_history' || each.kind === 'gateway_state')
      return use === 'removes' && !somewhere;
    return use !== 'changes' || (each.kind === 'large_file' && isEdited(each.path));
  });
  return lost && `\`${by}\` may destroy ${relative(root, lost.path)}, which no snapshot holds: ${lost.why}`;
}

/** Takes a snapshot unless the call only reads. */
export async function judgeReach(
  found: Pick<Findings, 'effects' | 'touches'>,
  judging: Judging,
): Promise<Judged> {
  const { rules, root, guarded } = judging;
  const places = createPlaces(rules, root.ok ? root.value : undefined, guarded);
  const distinct = new Map(found.touches.map((touch) => [`${touch.use} ${touch.path}`, touch]));
  const touches = [...distinct.values()].map((touch) => places.judge(touch));
  const effects = [...found.effects];
  const beyond = (why: string | undefined) =>
    why && effects.push({ reach: 'machine', why: why.replace(/\.$/, '') });
  const changes = effects.some(({ reach }) => reach !== 'read');
  if (changes && !root.ok) beyond(root.message);
  for (const { why } of touches) beyond(why);

  let snapshot: Snapshot | undefined;
  if (changes && root.ok) {
    const inside = touches.flatMap((each) => each.inside ?? []);
    const scratch = touches.flatMap((each) => each.scratch ?? []);
    const named = [...inside.map(({ path }) => path), ...scratch];
    const scope = judging.onlyNamed ? { only: named } : { also: scratch.filter(existsSync) };
    const taken = await (await judging.snapshots()).take(root.value, scope);
    if (taken.ok) snapshot = taken.value;
    if (taken.ok) for (const touch of inside) beyond(whyUnheld(taken.value, touch, rules));
    else beyond(taken.message);
  }
  const rank = ({ reach }: { reach: Reach }) => ORDER.indexOf(reach);
  const reasons = effects.filter((effect) => rank(effect) > 1).sort((a, b) => rank(b) - rank(a));
  return {
    reach: reasons[0]?.reach ?? (changes ? 'workspace' : 'read'),
    why: [...new Set(reasons.map(({ why }) => `${why}.`))].slice(0, REASONS_MAX),
    snapshot,
  };
}
