import { readdirSync } from 'node:fs';
import { basename, dirname, join } from 'node:path';
import { checkTexts } from './check-rules.js';
import { anchorToolPaths, packageRoot } from './paths.js';
import { report } from './report.js';
import { type Pack, packSchema } from './rules-schema.js';
import { validate } from './validate.js';
import { readYaml, type YamlFile } from './yaml-file.js';

interface LoadedPack {
  pack: Pack;
  source: YamlFile;
}

const builtInFolder = () => join(packageRoot(), 'config', 'packs');

export const builtInPackNames = (): string[] =>
  readdirSync(builtInFolder())
    .filter((file) => file.endsWith('.yaml'))
    .map((file) => basename(file, '.yaml'))
    .sort();

function readPack(file: string): LoadedPack {
  const source = readYaml(file);
  const { value, problems } = validate(packSchema, source.data, source);
  report(source, problems);
  return { pack: value as Pack, source };
}

/** Their expressions are checked by the test suite, not at every start. */
export const builtInPacks = (): LoadedPack[] =>
  builtInPackNames().map((name) => readPack(join(builtInFolder(), `${name}.yaml`)));

/** Such a pack goes by its path, and applies only to the servers that name it. */
export function packFromFile(file: string, servers: string[]): LoadedPack {
  const { pack, source } = readPack(file);
  report(source, checkTexts(pack, servers));
  anchorToolPaths(pack.tools, dirname(file));
  return { pack: { ...pack, name: file, servers: [] }, source };
}
