// Proposes a narrow class of calls around one waiting call, from the names of its arguments.
import { ExactNumber, type JsonObject, stringifyJson } from './json.js';
import type { StoredRequest } from './record.js';
import { type StandingChoice, standingMsOf, type StandingOffer } from './standing.js';
import { shorten } from './text.js';

const CONDITION_CHARS_MAX = 2000;
const LABEL_CHARS_MAX = 160;
const FREE_CHARS_MAX = 60;

const AMOUNT = /^(amount|total|price|cost|quantity)(_\w+)?$/;
const FILE = /^(paths?|file_path|source|destination)$/;
const SCRIPT = /^(command|cmd|script|code|sql|query|urls?)$/;
const PLACE =
  /^(cwd|owner|repo|repo_path|remote|branch|branch_name|base|namespace|context|database|table|project_id|channel|customer|account|currency|to|method|action)$/;

interface Limit {
  test: string;
  /** Absent for a limit that is too small a thing to name. */
  words?: string;
}

const UNKNOWN_SHAPE: Limit = { test: 'False' };

const quote = (value: unknown): string => stringifyJson(value);
const folderOf = (path: string): string => path.slice(0, path.lastIndexOf('/') + 1);

function limitOn(name: string, value: unknown): Limit | undefined {
  if (!/^[a-z]\w*$/i.test(name)) return undefined;
  const arg = `args.${name}`;
  if (typeof value === 'boolean') return { test: `${arg} == ${value ? 'True' : 'False'}` };
  if (![AMOUNT, FILE, SCRIPT, PLACE].some((names) => names.test(name))) return undefined;
  if (value === null) return { test: `${arg} == None` };
  const isNumber = typeof value === 'number' || value instanceof ExactNumber;
  if (isNumber && AMOUNT.test(name) && Number(value) >= 0)
    return { test: `0 <= ${arg} <= ${quote(value)}`, words: `${name} up to ${quote(value)}` };
  const isText = typeof value === 'string';
  if (!isText && !isNumber && !(Array.isArray(value) && value.every((item) => typeof item === 'string')))
    return UNKNOWN_SHAPE;
  if (isText && FILE.test(name) && /^(\/[^/.][^/]*)+\/[^/]+$/.test(value)) {
    const folder = folderOf(value);
    return { test: `normpath(${arg}).startswith(${quote(folder)})`, words: `${name} in ${folder}` };
  }
  const words = SCRIPT.test(name) ? `this ${name}` : `${name} ${isText ? value : quote(value)}`;
  return { test: `${arg} == ${quote(value)}`, words };
}

/** What the condition leaves open is said too, or "amount up to 40" would pass for "to this recipient". */
function freeWords(args: JsonObject, shown: JsonObject): string {
  const free = Object.keys(shown).filter((name) => !limitOn(name, args[name]));
  if (free.length === 0) return '';
  const names = free.join(', ');
  return names.length > FREE_CHARS_MAX
    ? `, and any value of ${free.length} other arguments`
    : `, and any ${names}`;
}

function narrowChoice(args: JsonObject, shown: JsonObject, paths: string[]): StandingChoice | undefined {
  const limited = Object.keys(args).filter((name) => limitOn(name, args[name]));
  // A condition is shown and stored, so it must not quote what is masked.
  if (limited.some((name) => quote(args[name]) !== quote(shown[name] ?? null))) return undefined;
  const limits = limited.flatMap((name) => limitOn(name, args[name]) ?? []);
  if (limits.includes(UNKNOWN_SHAPE)) return undefined;
  const words = limits.flatMap((limit) => limit.words ?? []).join(', ');
  const folders = [...new Set(paths.filter((path) => path.startsWith('/')).map(folderOf))];
  const condition = [
    ...limits.map(({ test }) => test),
    // A link inside the folder may lead out of it.
    ...(folders.length > 0
      ? [`all(normpath(p).startswith(${quote(folders)}) for p in on_disk.paths if p.startswith("/"))`]
      : []),
    // One more argument, such as `force`, makes it another kind of call.
    `all(name in ${quote(Object.keys(shown))} for name in args)`,
  ].join(' and ');
  return words && condition.length <= CONDITION_CHARS_MAX
    ? { label: shorten(`With ${words}`, LABEL_CHARS_MAX) + freeWords(args, shown), if: condition }
    : undefined;
}

export function standingOffer(
  { record, payload }: StoredRequest,
  mask: <T>(value: T) => T,
): StandingOffer | null {
  const longest_ms = record.status === 'pending' ? standingMsOf(record) : 0;
  // A caller that names its own tool `*` must not be offered all of them.
  if (longest_ms === 0 || !payload.sent || /[*?[]/.test(record.server + record.tool)) return null;
  const { args } = payload.sent;
  const narrow = narrowChoice(args, mask(args), mask(payload.judged?.onDisk?.paths ?? []));
  const session = record.sessionName;
  const inSession = session !== undefined;
  const choices = [
    narrow && inSession && { ...narrow, label: `${narrow.label}, in this session`, session },
    narrow,
    inSession && { label: 'With any arguments, in this session', session },
    { label: 'With any arguments' },
  ];
  return { longest_ms, choices: choices.filter((choice) => !!choice) };
}
