// Says how far a touch of a path reaches: into the workspace, a temporary folder, the gate's own files, or elsewhere.
import { existsSync, realpathSync, statSync } from 'node:fs';
import { homedir } from 'node:os';
import { basename, dirname, join, relative, resolve } from 'node:path';
import type { HookRules } from '../config/hook-schema.js';
import { among, isKnown, temporaryFolders, UNKNOWN } from './shell/globs.js';
import type { Touch } from './shell/state.js';
import { isWithin } from './snapshots/paths.js';
import { realPath } from './snapshots/workspace.js';

const NAMED_FILE_BYTES_MAX = 2 ** 20;

export interface Guarded {
  /** Whoever reads these can approve calls or see old secrets: the state folder, the snapshots. */
  closed: string[];
  /** Whoever changes these can turn the gate off: its config, the client's settings. */
  settings: string[];
}

/** A touch with its links followed. `somewhere`: it is of something unknown below that path. */
export interface Placed extends Touch {
  somewhere: boolean;
}

function real(path: string): string {
  try {
    return realPath(path);
  } catch {
    return resolve(path);
  }
}

function isSmallFile(path: string): boolean {
  const found = statSync(path);
  return found.isFile() && found.size <= NAMED_FILE_BYTES_MAX;
}

const folded = (path: string) => (process.platform === 'darwin' ? path.toLowerCase() : path);
const within = (path: string, folder: string) => isWithin(folded(path), folded(folder));

export function place(touch: Touch): Placed {
  const { path, use } = touch;
  if (path.startsWith(UNKNOWN)) return { ...touch, somewhere: true };
  if (!isKnown(path)) {
    const known = path.slice(0, path.indexOf(UNKNOWN));
    const climbs = /(^|\/)\.\.(\/|$)/.test(path.slice(known.length));
    return { ...touch, path: climbs ? UNKNOWN : real(dirname(`${known}x`)), somewhere: true };
  }
  // Removing a link leaves what it points at.
  const isLinkItself = use === 'removes' && !/\/\.{0,2}$/.test(path);
  return {
    ...touch,
    path: isLinkItself ? join(real(dirname(path)), basename(path)) : real(path),
    somewhere: false,
  };
}

export function createPlaces(rules: HookRules, root: string | undefined, guarded: Guarded) {
  const home = real(homedir());
  const fromHome = (globs: string) => globs.split(/\s+/).map((path) => path.replace(/^~/, home));
  const temporary = temporaryFolders()
    .filter(existsSync)
    .map((path) => realpathSync(path));
  const [closed, settings] = [guarded.closed.map(real), guarded.settings.map(real)];
  const inWorkspace = (path: string) => root !== undefined && isWithin(path, root);

  /** Where the workspace or the home folder is itself in the temporary folder, its neighbours are no scratch files. */
  function isScratch({ path, somewhere }: Placed, written: string): boolean {
    if (fromHome(rules.scratch).some((glob) => among(path, `${glob}/*`))) return true;
    return temporary.some((folder) => {
      if (path === folder) return somewhere && !written.includes(`/${UNKNOWN}`);
      const top = join(folder, relative(folder, path).split('/')[0] ?? '');
      return isWithin(path, folder) && ![root ?? home, home].some((own) => isWithin(own, top));
    });
  }

  function whyGuarded({ path, use, somewhere, by, shown }: Placed): string | undefined {
    const takesAll = use === 'searches' || (['writes', 'removes'].includes(use) && !somewhere);
    const hits = (own: string, orHolds: boolean) =>
      within(path, own) || (orHolds && within(own, path) && existsSync(own));
    const secret = closed.find((own) =>
      hits(own, takesAll || use === 'untracked' || (somewhere && use === 'reads' && !inWorkspace(path))),
    );
    if (secret) return `\`${by}\` reaches ${secret}, where the gateway keeps its tokens, keys or snapshots`;
    if (use === 'reads' || use === 'searches' || use === 'works') return undefined;
    const setting = settings.find((own) => hits(own, takesAll || use === 'untracked'));
    return (
      setting && `\`${by}\` may change ${setting === path ? shown : setting}, which could turn the gate off`
    );
  }

  return {
    /** Why this touch needs a person, whatever a snapshot holds; or a place beyond the workspace to add to the snapshot. */
    judge(touch: Touch): { why?: string; scratch?: string; inside?: Placed } {
      const placed = place(touch);
      const { path, by, shown } = placed;
      const use = placed.use === 'given' ? 'names' : placed.use;
      const looks = use === 'reads' || use === 'searches';
      if (!isKnown(path))
        return looks || use === 'names'
          ? {}
          : { why: `\`${by}\` changes ${shown}, which is not known until the command runs` };
      const guard = whyGuarded(placed);
      if (guard) return { why: guard };
      if (looks) return {};
      if (inWorkspace(path)) return { inside: placed };
      if (
        use === 'names' &&
        (path === '/' || !existsSync(path) || fromHome(rules.system).some((folder) => isWithin(path, folder)))
      )
        return {};
      if (temporary.includes(path) && ['works', 'creates', 'names'].includes(use)) return {};
      if (isScratch(placed, touch.path)) return temporary.includes(path) ? {} : { scratch: path };
      // A program may only read a file that it is given, and a snapshot can hold one more.
      if (placed.use === 'given' && isSmallFile(path)) return { scratch: path };
      const verb =
        use === 'works'
          ? 'runs in'
          : use === 'names'
            ? 'is given'
            : use === 'removes'
              ? 'deletes'
              : 'changes';
      return {
        why: `\`${by}\` ${verb} ${placed.somewhere ? 'files in ' : ''}${path}, which is outside the workspace`,
      };
    },
  };
}
