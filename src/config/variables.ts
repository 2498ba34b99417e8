import { existsSync } from 'node:fs';
import { dirname } from 'node:path';
import { parse as parseEnv } from 'dotenv';
import { absolute } from './paths.js';
import { mapLeaves, type Problem, valueAt } from './problem.js';
import { readText, type YamlFile } from './yaml-file.js';

const REFERENCE = /\$\$\{|\$\{([^}]*)\}/g;
const NAME_AND_DEFAULT = /^([A-Za-z_]\w*)(?::-(.*))?$/s;

/** Fills `${NAME}` and `${NAME:-default}` in parsed values, so that no variable can add or change a key. */
export function fillVariables(
  written: unknown,
  env: NodeJS.ProcessEnv,
): { data: unknown; problems: Problem[] } {
  const problems: Problem[] = [];
  const data = mapLeaves(written, (leaf, path) => {
    if (typeof leaf !== 'string') return leaf;
    return leaf.replace(REFERENCE, (reference, inside: string | undefined) => {
      if (inside === undefined) return '${';
      const [, name, fallback] = NAME_AND_DEFAULT.exec(inside) ?? [];
      const value = name !== undefined && Object.hasOwn(env, name) ? env[name] : undefined;
      if (fallback !== undefined) return value === undefined || value === '' ? fallback : value;
      if (value !== undefined) return value;
      const message =
        name === undefined
          ? 'a variable is written ${NAME} or ${NAME:-default}; for the text "${", write "$${"'
          : `the variable ${name} is not set; export it, or write \${${name}:-default}`;
      problems.push({ path, message });
      return reference;
    });
  });
  return { data, problems };
}

/** `env` over the variables in the config's `env_file`. That file may be absent, as on a server that exports them. */
export function withEnvFile(source: YamlFile, env: NodeJS.ProcessEnv): NodeJS.ProcessEnv {
  const named = fillVariables(valueAt(source.data, ['env_file']), env).data;
  const file = typeof named === 'string' ? absolute(dirname(source.file), named) : '';
  return existsSync(file) ? { ...parseEnv(readText(file)), ...env } : env;
}
