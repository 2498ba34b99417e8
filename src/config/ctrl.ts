import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { isObject, type JsonObject } from '../core/json.js';
import { Fault } from '../core/result.js';
import type { Problem } from './problem.js';
import type { YamlFile } from './yaml-file.js';

/** ctrl's flags, and the section of the config that each one's file holds. */
export const CTRL_SECTIONS = { servers: 'servers', policy: 'policies', risk: 'risk' } as const;

export type CtrlPaths = Partial<Record<keyof typeof CTRL_SECTIONS | 'db', string>>;

const usual = (name: string): string | undefined => {
  const file = join('configs', `${name}.yaml`);
  return existsSync(file) ? file : undefined;
};

/** Where ctrl would look: its flags, then its variables, then `configs/`. */
export function findCtrlFiles(flags: CtrlPaths, env: NodeJS.ProcessEnv): CtrlPaths {
  const variable = (name: string) => (env[name] === '' ? undefined : env[name]);
  const policy = flags.policy ?? variable('CTRL_POLICY_PATH') ?? usual('policy');
  return {
    servers: flags.servers ?? variable('CTRL_SERVERS_PATH') ?? usual('servers'),
    policy,
    risk: flags.risk ?? (policy === undefined ? undefined : usual('risk')),
    db: flags.db ?? variable('CTRL_DB_PATH'),
  };
}

const OPTIONAL =
  /^(reason|deny|require_approval_if|score_expr|set_mode|escalate|vars|rules|set_mode_by_score)$/;

function dropEmptyOptionals(holder: unknown): void {
  if (!isObject(holder)) return;
  for (const [key, value] of Object.entries(holder)) {
    if (value === null && OPTIONAL.test(key)) Reflect.deleteProperty(holder, key);
  }
}

/** The one section that a file of ctrl's holds. ctrl ignores whatever else is there. */
export function ctrlSection(source: YamlFile, section: string): { data: JsonObject; problems: Problem[] } {
  const value = isObject(source.data) ? source.data[section] : undefined;
  if (!isObject(source.data) || value === undefined) {
    throw new Fault('config', `${source.placeOf([])}: expected a top-level key "${section}"`);
  }
  const rows = isObject(value) ? value.rules : value;
  for (const holder of [value, ...(Array.isArray(rows) ? (rows as unknown[]) : [])])
    dropEmptyOptionals(holder);
  const ignored = Object.keys(source.data).filter(
    (key) => key !== section && !(key === 'defaults' && section === 'servers'),
  );
  return {
    data: { [section]: value },
    problems: ignored.map((key) => ({
      path: [key],
      message: `unknown key "${key}"; only "${section}" is read from this file`,
      namesKey: true,
      level: 'lenient',
    })),
  };
}
