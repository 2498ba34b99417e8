import { lstatSync, readdirSync, readlinkSync, type Stats } from 'node:fs';
import { basename } from 'node:path';
import { type Entry, isGitFolder, type Limits, type WhyUnheld } from './entry.js';
import { git } from './git.js';
import { codeOf, fromRaw, isMissing, onDisk, statOf } from './paths.js';
import { type Remembered, type Size, unchangedFinder } from './remembered.js';

export const ENTRIES_MAX = 200_000;
export const IGNORED_ENTRIES_MAX = 2000;
/** An ignored folder may come to this many times `file_bytes`. */
const IGNORED_FILES_WORTH = 5;
const YIELD_EVERY_MS = 20;

/** Taken as ignored where no repository says what is. */
const REBUILT = new Set([
  'node_modules',
  '.venv',
  'venv',
  '__pycache__',
  '.tox',
  '.gradle',
  '.next',
  '.cache',
]);
/** An undo must never take the ledger back, and opening SQLite's files would drop the gateway's locks on them. */
const STATE_FILE =
  /^(admin\.token|keys|welcomed|temporal(\.lock|\.json.*)?|(gateway\.json|gateway\.log|ledger\.db|secrets\.|witness).*)$/;

/** An entry whose bytes have not been read yet. */
export interface Found extends Entry {
  /** With no `inside`, all below it is as the last snapshot found it. */
  folder?: { inside?: Found[]; ignored: boolean };
}

interface Position {
  /** The top of the nearest repository. */
  repository?: string;
  inIgnored?: boolean;
  inGit?: boolean;
}

export class PastLimit extends Error {}
class IgnoredPastLimit extends Error {}

/** Lets a gateway answer others in the middle of a long run of synchronous calls. */
export function pauser(): () => Promise<void> | undefined {
  let last = Date.now();
  return () => {
    if (Date.now() - last < YIELD_EVERY_MS) return undefined;
    return new Promise<void>((resolve) => setImmediate(resolve)).then(() => void (last = Date.now()));
  };
}

export const unheld = ({ folder: _, ...entry }: Found, why: WhyUnheld): Entry =>
  // The gateway's state changes all the time, and that is no command's doing.
  ({
    ...entry,
    kind: 'unheld',
    id: '',
    why,
    ...(why === 'gateway_state' && { size: 0, mtime: 0, ctime: 1 }),
  });

/** Lists what is on disk and reads no file, so that a folder past the limits is refused before anything is copied. */
export class Scan {
  readonly #startedAt = Date.now();
  readonly #pause = pauser();
  readonly #unchanged: ReturnType<typeof unchangedFinder>;
  readonly #ignoredIn = new Map<string, Set<string> | undefined>();
  readonly unheld: { path: string; why: WhyUnheld }[] = [];
  #used = { entries: 0, bytes: 0 };
  #ignoredMax: Size | undefined;

  constructor(
    private readonly limits: Limits,
    private readonly remembered: ReadonlyMap<string, Remembered>,
    private readonly closed: ReadonlySet<string>,
  ) {
    this.#unchanged = unchangedFinder(remembered, this.#pause);
  }

  async place(path: string): Promise<Found | undefined> {
    const stat = statOf(path);
    const found = stat && this.#entry(path, basename(path), stat, {});
    return found?.kind === 'folder' ? this.#folder(path, found, {}, false) : found;
  }

  #entry(path: string, name: string, stat: Stats, { inGit }: Position, isState = false): Found | undefined {
    const kind = stat.isFile() ? 'file' : stat.isDirectory() ? 'folder' : stat.isSymbolicLink() && 'link';
    if (!kind) return undefined;
    const { uid, gid, size, mtimeMs: mtime, ctimeMs, ino } = stat;
    // File systems move their clocks in steps: of a few milliseconds, or of up to two seconds.
    const isSettled = ctimeMs < this.#startedAt - (ctimeMs % 1000 === 0 ? 2500 : 50);
    const [mode, ctime] = [stat.mode & 0o7777, isSettled ? ctimeMs : 0];
    const found: Found = { name, kind, id: '', mode, uid, gid, size, mtime, ctime, ino };
    if (isState || name === '.countersign' || (this.closed.has(name) && this.closed.has(path)))
      return this.#leaveOut(path, found, 'gateway_state');
    if (kind === 'link') found.id = readlinkSync(onDisk(path), 'latin1');
    if (kind === 'file' && size > this.limits.file_bytes && !inGit)
      return this.#leaveOut(path, found, 'large_file');
    this.#used.entries++;
    if (kind === 'file') this.#used.bytes += size;
    return found;
  }

  #leaveOut(path: string, found: Found, why: WhyUnheld): Entry {
    this.unheld.push({ path, why });
    return unheld(found, why);
  }

  #checkLimits(coming: number): void {
    const [entries, bytes] = [this.#used.entries + coming, this.#used.bytes];
    if (this.#ignoredMax) {
      if (entries > this.#ignoredMax.entries || bytes > this.#ignoredMax.bytes) throw new IgnoredPastLimit();
    } else if (entries > ENTRIES_MAX) throw new PastLimit(`it has more than ${ENTRIES_MAX} files`);
    // The store has to hold the snapshots from before and after a command.
    else if (bytes > this.limits.total_bytes / 2)
      throw new PastLimit('its files come to more than half of snapshots.total_bytes');
  }

  async #folder(path: string, found: Found, above: Position, ignored: boolean): Promise<Found> {
    await this.#pause();
    const size = await this.#unchanged(path);
    if (size) {
      this.#used = { entries: this.#used.entries + size.entries, bytes: this.#used.bytes + size.bytes };
      this.#checkLimits(0);
      return { ...found, folder: { ignored } };
    }
    const inside: Found[] = [];
    let [position, isGit] = [above, false];
    try {
      const names = readdirSync(onDisk(path), 'latin1');
      this.#checkLimits(names.length);
      const has = (name: string) => names.includes(name);
      isGit = isGitFolder(has);
      if (isGit) position = { ...above, inGit: true };
      else if (has('.git')) position = { ...above, repository: path };
      const hasState = has('keys')
        ? has('ledger.db') || has('gateway.json')
        : has('ledger.db') && has('temporal');
      for (const name of names) {
        const entry = this.#named(`${path}/${name}`, name, position, hasState && STATE_FILE.test(name));
        if (entry) inside.push(entry);
      }
    } catch (error) {
      if (['EACCES', 'EPERM'].includes(codeOf(error) ?? '')) return this.#leaveOut(path, found, 'unreadable');
      if (!isMissing(error)) throw error;
    }
    for (let at = 0; at < inside.length; at++) {
      const entry = inside[at] as Found;
      if (entry.kind === 'folder')
        inside[at] = await this.#below(`${path}/${entry.name}`, entry, position, isGit);
    }
    this.#checkLimits(0);
    found.folder = { inside, ignored };
    return found;
  }

  #named(path: string, name: string, position: Position, isState: boolean): Found | undefined {
    try {
      return this.#entry(path, name, lstatSync(onDisk(path)), position, isState);
    } catch (error) {
      if (isMissing(error)) return undefined;
      throw error;
    }
  }

  async #below(path: string, found: Found, position: Position, isInGitFolder: boolean): Promise<Found> {
    const { file_bytes, total_bytes } = this.limits;
    const small = { entries: IGNORED_ENTRIES_MAX, bytes: file_bytes * IGNORED_FILES_WORTH };
    if (position.inIgnored) return this.#folder(path, found, position, false);
    if (isInGitFolder && found.name === 'objects')
      return this.#bounded(
        path,
        found,
        position,
        { entries: ENTRIES_MAX / 4, bytes: total_bytes / 8 },
        'pushed_history',
      );
    const ignored = position.inGit
      ? isInGitFolder && found.name === 'lfs'
      : (this.remembered.get(path)?.ignored ?? (await this.#isIgnored(path, position)));
    return ignored
      ? this.#bounded(path, found, position, small, 'large_folder')
      : this.#folder(path, found, position, false);
  }

  /** Holds a folder if it stays within `most`, and otherwise none of it. */
  async #bounded(path: string, found: Found, position: Position, most: Size, why: WhyUnheld): Promise<Found> {
    const [used, listed] = [{ ...this.#used }, this.unheld.length];
    this.#ignoredMax = { entries: used.entries + most.entries, bytes: used.bytes + most.bytes };
    try {
      const last = this.remembered.get(path);
      // Counting it again for each command would cost more than all the rest.
      if (last?.id === '' && last.mtime === found.mtime) throw new IgnoredPastLimit();
      return await this.#folder(path, found, { ...position, inIgnored: true }, true);
    } catch (error) {
      if (!(error instanceof IgnoredPastLimit)) throw error;
      [this.#used, this.unheld.length] = [used, listed];
      return this.#leaveOut(path, found, why);
    } finally {
      this.#ignoredMax = undefined;
    }
  }

  async #isIgnored(path: string, { repository }: Position): Promise<boolean> {
    if (repository && !this.#ignoredIn.has(repository)) {
      const args = ['ls-files', '-z', '--others', '--ignored', '--exclude-standard', '--directory'];
      const paths = (await git(fromRaw(repository), args))?.toString('latin1').split('\0');
      this.#ignoredIn.set(repository, paths && new Set(paths.map((each) => `${repository}/${each}`)));
    }
    return this.#ignoredIn.get(repository ?? '')?.has(`${path}/`) ?? REBUILT.has(basename(path));
  }
}
