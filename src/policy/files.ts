import { isAbsolute, resolve, sep } from 'node:path';
import { fileURLToPath } from 'node:url';
import { upstreamServers } from '../config/servers.js';
import { absolute } from '../config/paths.js';
import type { ToolConfig } from '../config/rules-schema.js';
import type { Config } from '../config/schema.js';
import { type Disk, NO_DISK } from '../core/disk.js';
import { isObject } from '../core/json.js';
import type { Call } from '../core/request.js';
import type { Denial } from './denial.js';
import { ownFileFinder, ownFiles } from './own-files.js';
import { PATH_CHARS_MAX, valuesAt } from './paths.js';
import { foldersAbove, forgiving, placesMeant } from './places.js';

const PATHS_MAX = 2000;
const FILE = 'file:';

export type FilesRule = NonNullable<ToolConfig['files']>;

const isFromRoot = (path: string) => isAbsolute(path) || /^~(\/|$)/.test(path);

function textsIn(value: unknown): string[] {
  if (typeof value === 'string') return [value];
  return Array.isArray(value) || isObject(value) ? Object.values(value).flatMap(textsIn) : [];
}

const namedBy = ({ args }: FilesRule, call: Call): string[] => [
  ...new Set(args.flatMap((name) => textsIn(valuesAt(call.args, name.split('.'))))),
];

/** Of a tool that nobody has described: the arguments that are a full path or a file: URL. */
function likelyPaths({ args }: Call): string[] {
  const paths = textsIn(args).flatMap((text) => {
    if (text.length > PATH_CHARS_MAX || text.includes('\n')) return [];
    if (!/^file:/i.test(text)) return isFromRoot(text) ? text : [];
    try {
      return fileURLToPath(text);
    } catch {
      return [];
    }
  });
  return [...new Set(paths)];
}

/** Tidied and not, since `link/..` can be read in two ways. */
const startingAt = (folders: string[], path: string): string[] =>
  isFromRoot(path)
    ? [isAbsolute(path) ? path : absolute(sep, path)]
    : folders.map((folder) => folder + sep + path);

/** Judges the paths in a call by the files that they lead to. */
export class Files {
  private readonly own;
  private readonly disk;

  constructor(
    private readonly config: Config,
    private readonly strictDisk: Disk,
  ) {
    this.own = ownFiles(config);
    this.disk = forgiving(strictDisk);
  }

  private serverNamed = (server: string) => upstreamServers(this.config).find(({ name }) => name === server);
  private isLocal = (server: string) => this.serverNamed(server)?.transport === 'stdio';
  private foldersOf = (server: string) => this.config.baseFolders?.[server] ?? [];

  /** The disk that this server sees, if it is ours. */
  diskOf = (server: string): Disk => (this.isLocal(server) ? this.strictDisk : NO_DISK);

  /** Undefined where we cannot say which file on our disk a path is. */
  private inFull(server: string, path: string): string | undefined {
    const [folder = isFromRoot(path) ? sep : undefined] = this.foldersOf(server);
    const isKnown = this.isLocal(server) && folder !== undefined && path.length <= PATH_CHARS_MAX;
    return isKnown ? absolute(folder, path) : undefined;
  }

  /** One name for a file, however the agent wrote its path. */
  target(server: string, target: string): string {
    if (!target.startsWith(FILE)) return target;
    const path = this.inFull(server, target.slice(FILE.length));
    return (path === undefined ? target : FILE + this.disk.realPath(path, true)).normalize('NFC');
  }

  /** `on_disk` in expressions. The disk is looked at only for a field that is read. */
  onDisk(rules: FilesRule[], call: Call) {
    const written = () => rules.flatMap((rule) => namedBy(rule, call)).slice(0, PATHS_MAX);
    const inFull = () => written().flatMap((path) => this.inFull(call.server, path) ?? []);
    const { disk } = this;
    return {
      get paths() {
        return [...new Set([...written(), ...inFull().flatMap((path) => placesMeant(path, disk))])];
      },
      get links() {
        return inFull().flatMap((path) => placesMeant(path, disk).filter((place) => disk.isLink(place)));
      },
    };
  }

  /** Where a relative path may start. If the command line does not say, anywhere that would reach our own files. */
  private readingsOf(server: string, path: string): string[] {
    const folders = this.foldersOf(server);
    const fromFolders = startingAt(folders, path);
    if (isFromRoot(path) || (folders.length > 0 && !this.serverNamed(server)?.roots)) return fromFolders;
    const above = new Set(this.own.flatMap((file) => foldersAbove(resolve(file.path))));
    return [...fromFolders, ...startingAt([...above], path.replace(/^(\.\.?[/\\]+)+/, ''))];
  }

  /** Denies a call that names one of the gateway's own files. */
  checkClosed(rules: FilesRule[], call: Call): Denial | undefined {
    const guessed = rules.length === 0 && this.isLocal(call.server) ? likelyPaths(call) : [];
    const named = [
      ...guessed.map((path) => ({ path, recursive: false })),
      ...rules.flatMap((rule) => namedBy(rule, call).map((path) => ({ path, recursive: rule.recursive }))),
    ];
    if (named.length === 0) return undefined;
    if (named.length > PATHS_MAX) return { reason: `The call names more than ${PATHS_MAX} paths` };
    if (named.some(({ path }) => path.length > PATH_CHARS_MAX))
      return { reason: `A path is longer than ${PATH_CHARS_MAX} characters` };
    const find = ownFileFinder(this.own, this.disk);
    for (const { path, recursive } of named) {
      const places = this.readingsOf(call.server, path).flatMap((each) => placesMeant(each, this.disk));
      for (const place of new Set(places)) {
        const own = find(place, recursive);
        if (own) {
          return {
            reason: `The gateway's ${own.kind} is closed to agents`,
            detail: `This call would reach it through ${path}.`,
          };
        }
      }
    }
    return undefined;
  }
}
