import { sha256 } from '../core/hash.js';
import type { Config } from './schema.js';

const versions = new WeakMap<Config, string>();

/** Names what in a config decides calls. It leaves out what may differ between nodes, such as `listen` and `state`. */
export function rulesVersionOf(config: Config): string {
  const known = versions.get(config);
  if (known) return known;
  const { mode, defaults, agents, oidc, rights, approvals, risk, policies, tools, budgets, packs } = config;
  const servers = config.servers.map((server) => ({ ...server, env: undefined, headers: undefined }));
  // Each node makes its own token for `admin`.
  const approvers = config.approvers?.map(({ name, roles }) => [name, roles]);
  const parties = [servers, agents, approvers, oidc, rights];
  const version = sha256(
    JSON.stringify([parties, mode, defaults, approvals, risk, policies, tools, budgets, packs]),
  );
  versions.set(config, version);
  return version;
}
