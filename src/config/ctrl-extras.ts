import { isObject } from '../core/json.js';
import { type Path, type Problem, valueAt } from './problem.js';

/** The keys that ctrl reads. */
const SERVER_KEYS = ['name', 'transport', 'base_url'];
const POLICY_KEYS = ['id', 'match', 'effect', 'reason', 'deny', 'require_approval_if'];
const MATCH_KEYS = ['server', 'tool', 'env'];

function keysThatCtrlIgnores(data: unknown): Path[] {
  const rows = (...path: Path): Path[] => {
    const list = valueAt(data, path);
    return Array.isArray(list) ? list.map((_row, at) => [...path, at]) : [];
  };
  const beyond = (path: Path, known: string[]): Path[] => {
    const holder = valueAt(data, path);
    return Object.keys(isObject(holder) ? holder : {}).flatMap((key) =>
      known.includes(key) ? [] : [[...path, key]],
    );
  };
  return [
    // ctrl refuses any other server, so that one was written for us.
    ...rows('servers')
      .filter((row) => valueAt(data, [...row, 'transport']) === 'http')
      .flatMap((row) => beyond(row, SERVER_KEYS)),
    ...rows('policies').flatMap((row) => [
      ...beyond(row, POLICY_KEYS),
      ...beyond([...row, 'match'], MATCH_KEYS),
    ]),
    ...rows('risk', 'rules').flatMap((row) => beyond([...row, 'when'], [...MATCH_KEYS, 'args'])),
  ];
}

/** An error at or inside the key, or word that we have no such key either. */
const rulesOut = ({ path, level, namesKey }: Problem, key: Path): boolean =>
  key.every((step, at) => path[at] === step) &&
  (level === undefined || (path.length === key.length && namesKey === true));

/**
 * A key that ctrl ignores never stops a load, even where we have one of that name. One that we cannot use is taken
 * out of `data`. One that we can still applies, since dropping it could let more through. Each gets a warning.
 */
export function weighExtras(data: unknown, problemsIn: (data: unknown) => Problem[]): Problem[] {
  const warnings: Problem[] = [];
  // Some checks run only once the others pass.
  for (;;) {
    const extras = keysThatCtrlIgnores(data);
    const problems = extras.length ? problemsIn(data) : [];
    const unusable = extras.flatMap((path) => {
      const problem = problems.find((each) => rulesOut(each, path));
      return problem ? { path, problem } : [];
    });
    if (unusable.length === 0) {
      const message = 'ctrl ignores this key, and Countersign applies it';
      return [...warnings, ...extras.map((path): Problem => ({ path, message, level: 'warning' }))];
    }
    for (const { path, problem } of unusable) {
      Reflect.deleteProperty(valueAt(data, path.slice(0, -1)) as object, String(path.at(-1)));
      const message = `${problem.message}; the key is ignored, as ctrl ignores it`;
      warnings.push(problem.level ? problem : { path, message, level: 'warning' });
    }
  }
}
