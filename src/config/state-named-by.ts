import { dirname, resolve } from 'node:path';
import { isObject } from '../core/json.js';
import { STATE_FOLDER } from './default-names.js';
import { absolute } from './paths.js';
import { report } from './report.js';
import { fillVariables } from './variables.js';
import { readYaml } from './yaml-file.js';

/** Reads `state` alone, so that an approver needs none of the secrets that the rest of the file names. */
export function stateNamedBy(file: string): string {
  const source = readYaml(resolve(file));
  const state = isObject(source.data) ? source.data.state : undefined;
  const { data, problems } = fillVariables({ state }, process.env);
  report(source, problems);
  const folder = isObject(data) && typeof data.state === 'string' ? data.state : STATE_FOLDER;
  return absolute(dirname(source.file), folder);
}
