import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { nearestGateway, runningGateway, variable } from '../../config/find-config.js';
import { stateNamedBy } from '../../config/state-named-by.js';
import { readText } from '../../config/yaml-file.js';
import { Fault } from '../../core/result.js';
import type { Connection } from '../../sdk/http.js';
import { adminTokenFile } from '../wiring/admin.js';
import { loginToken, spelling } from './logins.js';

export interface GatewayOptions {
  url?: string;
  config?: string;
  state?: string;
}

export function stateFolder({ state, config }: GatewayOptions): string {
  if (state !== undefined) return resolve(state);
  if (config !== undefined) return stateNamedBy(config);
  const named = variable('COUNTERSIGN_STATE');
  if (named !== undefined) return resolve(named);
  const nearest = nearestGateway();
  return 'config' in nearest ? stateNamedBy(nearest.config) : nearest.state;
}

export const localUrl = (folder: string): string | undefined => runningGateway(folder)?.url;

/** The state folder's admin token goes to the gateway that runs from that folder, and nowhere else. */
export function findGateway(options: GatewayOptions, as: 'agent' | 'approver'): Connection {
  const named = options.url ?? variable('COUNTERSIGN_URL');
  const token = variable('COUNTERSIGN_TOKEN');
  if (named !== undefined && (token !== undefined || as === 'agent')) return { url: named, token };
  const signedIn = named && loginToken(named);
  if (named && signedIn) return { url: named, token: signedIn };

  const folder = stateFolder(options);
  const url = localUrl(folder);
  if (named !== undefined && (url === undefined || spelling(url) !== spelling(named))) return { url: named };
  if (url === undefined) {
    throw new Fault(
      'gateway',
      `No gateway is running from ${folder}. Start one with "countersign serve --background", name another with --config or --state, or set COUNTERSIGN_URL.`,
    );
  }
  if (token !== undefined || as === 'agent') return { url, token };
  const tokenFile = adminTokenFile({ state: folder });
  return { url, token: loginToken(url) ?? (existsSync(tokenFile) ? readText(tokenFile).trim() : undefined) };
}
