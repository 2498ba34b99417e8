import { readdirSync, readFileSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { checkTexts } from './check-rules.js';
import { packageRoot } from './package.js';
import { anchorToolPaths } from './paths.js';
import { report } from './report.js';
import { type Pack, packSchema } from './rules-schema.js';
import { validate } from './validate.js';
import { readYaml } from './yaml-file.js';

interface LoadedPack {
  pack: Pack;
  text: string;
}

const builtInFolder = () => join(packageRoot(), 'config', 'packs');

export const builtInPackNames = (): string[] =>
  readdirSync(builtInFolder())
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => basename(file, '.yaml'))
    .sort();

function readPack(file: string) {
  const source = readYaml(file);
  const { value, problems } = validate(packSchema, source.data, source);
  report(source, problems);
  return { pack: value as Pack, source };
}

export const parsedPacksFile = (): string => join(packageRoot(), 'dist', 'packs.json');

/** For the build, which keeps the result: parsing this much YAML would slow every start. */
export const parseBuiltInPacks = (): LoadedPack[] =>
  builtInPackNames()
    .map((name) => readPack(join(builtInFolder(), `${name}.yaml`)))
    .map(({ pack, source }) => ({ pack, text: source.text }));

/** Their expressions are checked by the test suite, not at every start. */
export const builtInPacks = (): LoadedPack[] =>
  JSON.parse(readFileSync(parsedPacksFile(), 'utf8')) as LoadedPack[];

/** Such a pack goes by its path, and applies only to the servers that name it. */
export function packFromFile(file: string, servers: string[]): LoadedPack {
  const { pack, source } = readPack(file);
  report(source, checkTexts(pack, servers));
  anchorToolPaths(pack.tools, dirname(file));
  return { pack: { ...pack, name: file, servers: [] }, text: source.text };
}
