import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Config } from '../../config/schema.js';
import { prepareStateFolder } from '../../config/state-folder.js';
import { newToken } from '../../core/ids.js';
import { Fault } from '../../core/result.js';

export const adminTokenFile = ({ state }: Pick<Config, 'state'>): string => join(state, 'admin.token');

export const hasAdmin = ({ approvers, oidc }: Config): boolean => !approvers && !oidc?.approvers;

/** With neither `approvers` nor `oidc.approvers` in the config there is one, `admin`, whose token is made at the first start. */
export function withAdmin(config: Config): Config {
  if (!hasAdmin(config)) return config;
  const file = adminTokenFile(config);
  if (!existsSync(file)) {
    prepareStateFolder(config.state);
    writeFileSync(file, `${newToken('csa')}\n`, { mode: 0o600 });
  }
  const token = readFileSync(file, 'utf8').trim();
  if (token === '') throw new Fault('config', `${file} is empty. Delete it, and a new token is made.`);
  return { ...config, approvers: [{ name: 'admin', token, roles: [] }] };
}
