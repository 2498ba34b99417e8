import { existsSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import { sha256 } from '../core/hash.js';
import { isObject } from '../core/json.js';
import { Fault } from '../core/result.js';
import { checkRisk, checkTexts } from './check-rules.js';
import { checkSettings } from './check-settings.js';
import { CTRL_SECTIONS, type CtrlPaths, ctrlSection, findCtrlFiles } from './ctrl.js';
import { weighExtras } from './ctrl-extras.js';
import { formatListen, parseListen } from './listen.js';
import { builtInPacks, packFromFile } from './packs.js';
import { CONFIG_FILE } from './default-names.js';
import { anchorPaths, baseFoldersOf, isPackFile, isUrl } from './paths.js';
import { mapLeaves, type Problem } from './problem.js';
import { report } from './report.js';
import { type Config, configSchema, type ServerConfig, type Settings } from './schema.js';
import { validate } from './validate.js';
import { nearestConfig } from './find-config.js';
import { fillVariables, withEnvFile } from './variables.js';
import { readYaml, type YamlFile } from './yaml-file.js';

export interface LoadOptions extends CtrlPaths {
  config?: string;
  /** `serve -- CMD`: a stdio server named `default`. */
  command?: string[];
  env?: NodeJS.ProcessEnv;
}

/** Left empty, these would quietly turn into their defaults, which let more through. */
const NEVER_EMPTY = ['agents', 'approvers', 'policies'];

interface Part {
  source: YamlFile;
  settings: Settings;
  /** For a file of ctrl's, the only section that it gives. */
  section?: keyof Settings;
  warnings: string[];
}

function fillInTheObvious(data: unknown): void {
  if (!isObject(data)) return;
  for (const [key, value] of Object.entries(data)) {
    if (value === null && key in configSchema.shape && !NEVER_EMPTY.includes(key))
      Reflect.deleteProperty(data, key);
  }
  for (const server of Array.isArray(data.servers) ? data.servers : []) {
    if (isObject(server)) server.transport ??= 'command' in server || 'args' in server ? 'stdio' : 'http';
  }
}

function readPart(file: string, env: NodeJS.ProcessEnv, section?: keyof Settings): Part {
  const source = readYaml(resolve(file), section ? 'ctrl' : 'countersign');
  const written = section ? ctrlSection(source, section) : { data: source.data, problems: [] };
  function parse(data: unknown) {
    // To ctrl, `${` in a rule is plain text.
    const filled =
      section && section !== 'servers'
        ? { data: mapLeaves(data, (leaf) => leaf), problems: [] }
        : fillVariables(data, withEnvFile(source, env));
    fillInTheObvious(filled.data);
    const { value: settings, problems } = validate(configSchema, filled.data, source);
    if (settings) anchorPaths(settings, dirname(source.file));
    return { settings, problems: filled.problems.length ? filled.problems : problems };
  }
  function allProblemsIn(data: unknown) {
    const { settings, problems } = parse(data);
    return [...problems, ...(settings ? checkSettings(settings) : [])];
  }
  const extras = section ? weighExtras(written.data, allProblemsIn) : [];
  const { settings, problems } = parse(written.data);
  const warnings = [...source.warnings, ...report(source, [...written.problems, ...extras, ...problems])];
  return { source, settings: settings as Settings, section, warnings };
}

/** The command was typed in this shell, so it gets this shell's variables, less the gateway's own. */
function commandServer([command, ...args]: string[], env: NodeJS.ProcessEnv): ServerConfig[] {
  if (!command) throw new Fault('usage', 'The command after -- is empty.');
  const inherited = Object.entries(env).filter(
    ([name, value]) => value !== undefined && !name.startsWith('COUNTERSIGN_'),
  );
  const server = { name: 'default', transport: 'stdio', command, args, env: Object.fromEntries(inherited) };
  return configSchema.parse({ servers: [{ ...server, cwd: process.cwd() }] }).servers;
}

/** Checks the parts against each other, and blames the file that gave the section at fault. */
function crossCheck(settings: Settings, parts: Part[]): string[] {
  const servers = settings.servers.map(({ name }) => name);
  const problems = [
    ...checkSettings(settings),
    ...checkRisk(settings.risk),
    ...checkTexts(settings, servers),
  ];
  const giverOf = ({ path }: Problem) => parts.findLast(({ section }) => !section || section === path[0]);
  return parts.flatMap((part) =>
    report(
      part.source,
      problems.filter((problem) => giverOf(problem) === part),
    ),
  );
}

function riskLeftOut({ policies = [] }: Settings, parts: Part[]): string[] {
  const readsRisk = policies.some((policy) => /\brisk/.test(`${policy.deny} ${policy.require_approval_if}`));
  const onlyCtrlWithoutRisk = parts.every(({ section }) => section && section !== 'risk');
  return readsRisk && onlyCtrlWithoutRisk
    ? ['The policies read the risk, but there are no risk rules, so every call is safe. Pass --risk FILE.']
    : [];
}

/** Reads, checks and completes the config. Throws a `config` Fault that gives file, line and cause. */
export function loadConfig(options: LoadOptions = {}): Config {
  const { env = process.env, command = [] } = options;
  const atHand = existsSync(CONFIG_FILE) ? CONFIG_FILE : undefined;
  const named = options.config ?? (command.length ? undefined : atHand);
  const ctrl = named !== undefined || command.length ? options : findCtrlFiles(options, env);
  const hasOwnServers = command.length > 0 || (ctrl.servers ?? ctrl.policy ?? ctrl.risk) !== undefined;
  const file = named ?? (hasOwnServers ? undefined : nearestConfig(env));

  const main = file === undefined ? undefined : readPart(file, env);
  const settings = main?.settings ?? configSchema.parse({});
  const parts = main ? [main] : [];
  if (!main) anchorPaths(settings, process.cwd());
  for (const [flag, section] of Object.entries(CTRL_SECTIONS)) {
    const ctrlFile = ctrl[flag as keyof CtrlPaths];
    if (ctrlFile === undefined) continue;
    const part = readPart(ctrlFile, env, section);
    Object.assign(settings, { [section]: part.settings[section] });
    parts.push(part);
  }
  if (command.length) settings.servers.push(...commandServer(command, env));

  const warnings = [
    ...parts.flatMap((part) => part.warnings),
    ...crossCheck(settings, parts),
    ...riskLeftOut(settings, parts),
  ];
  if (atHand && !main)
    warnings.push(
      `${CONFIG_FILE} is not read when a command is given; add --config ${CONFIG_FILE} to use it.`,
    );
  settings.listen = formatListen(parseListen(settings.listen));
  if (ctrl.db !== undefined) settings.ledger = isUrl(ctrl.db) ? ctrl.db : resolve(ctrl.db);

  const servers = settings.servers.map(({ name }) => name);
  const packFiles = new Set(settings.servers.flatMap(({ pack }) => (pack && isPackFile(pack) ? [pack] : [])));
  const packs = [...builtInPacks(), ...[...packFiles].map((pack) => packFromFile(pack, servers))];
  const texts = [...parts.map(({ source }) => source), ...packs].map(({ text }) => text);
  return {
    ...settings,
    baseFolders: Object.fromEntries(settings.servers.map((server) => [server.name, baseFoldersOf(server)])),
    packs: packs.map(({ pack }) => pack),
    sha256: sha256(JSON.stringify(texts)),
    files: [
      ...parts.map(({ source }) => source.file),
      ...packFiles,
      ...(settings.env_file ? [settings.env_file] : []),
    ],
    warnings,
  };
}
