import { readdirSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { localUrl } from '../../config/listen.js';
import { isPackFile } from '../../config/paths.js';
import type { Config } from '../../config/schema.js';
import { upstreamServers } from '../../config/servers.js';
import { isSharedWithProject, STATE_FILES } from '../../config/state-folder.js';
import { among } from '../../workspace/shell/globs.js';
import { type Published, PUBLISHED_FILE } from '../../hook/gateway.js';
import { ownFiles } from '../../policy/own-files.js';

/** It stays when the gateway stops, so that a hook still knows which files to keep closed. */
export function publishForHooks(config: Config): void {
  const clientServers = config.servers.filter(({ transport }) => transport === 'client');
  if (clientServers.length === 0) return;
  const own = ownFiles(config);
  // With `state: .` the rest of that folder is the user's project.
  const inState = isSharedWithProject(config.state)
    ? readdirSync(config.state).filter((name) => among(name, STATE_FILES.join(' ')))
    : ['.'];
  const published: Published = {
    url: localUrl(config),
    snapshots: config.snapshots,
    upstreams: upstreamServers(config).map(({ name }) => name),
    closed: own.flatMap(({ kind, path }) =>
      kind === 'state folder' ? inState.map((name) => join(path, name)) : kind === 'config' ? [] : path,
    ),
    settings: own.filter(({ kind }) => kind === 'config').map(({ path }) => path),
    rules: Object.fromEntries(
      clientServers.flatMap(({ name, pack }) => {
        const rules = pack && isPackFile(pack) && config.packs.find((each) => each.name === pack)?.hook;
        return rules ? [[name, rules]] : [];
      }),
    ),
  };
  const file = join(config.state, PUBLISHED_FILE);
  writeFileSync(`${file}.tmp`, JSON.stringify(published));
  renameSync(`${file}.tmp`, file);
}
