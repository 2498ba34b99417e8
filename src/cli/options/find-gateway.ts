import { existsSync } from 'node:fs';
import { dirname, join, resolve } from 'node:path';
import { CONFIG_FILE, STATE_FOLDER } from '../../config/default-names.js';
import { absolute } from '../../config/paths.js';
import { report } from '../../config/report.js';
import { fillVariables } from '../../config/variables.js';
import { readText, readYaml } from '../../config/yaml-file.js';
import { isObject } from '../../core/json.js';
import { Fault } from '../../core/result.js';
import type { Connection } from '../../sdk/http.js';
import { adminTokenFile } from '../wiring/admin.js';

export interface GatewayOptions {
  url?: string;
  config?: string;
  state?: string;
}

/** An empty variable counts as one that is not set. */
const variable = (name: string): string | undefined => process.env[name]?.trim() || undefined;

/** Reads `state` alone, so that an approver needs none of the secrets that the rest of the file names. */
function stateNamedBy(file: string): string {
  const source = readYaml(resolve(file));
  const state = isObject(source.data) ? source.data.state : undefined;
  const { data, problems } = fillVariables({ state }, process.env);
  report(source, problems);
  const folder = isObject(data) && typeof data.state === 'string' ? data.state : STATE_FOLDER;
  return absolute(dirname(source.file), folder);
}

function stateFolder({ state, config }: GatewayOptions): string {
  if (state !== undefined) return resolve(state);
  if (config !== undefined) return stateNamedBy(config);
  const named = variable('COUNTERSIGN_STATE');
  if (named !== undefined) return resolve(named);
  return existsSync(CONFIG_FILE) ? stateNamedBy(CONFIG_FILE) : resolve(STATE_FOLDER);
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'EPERM';
  }
}

/** A killed gateway leaves its file behind, and by now anything may be listening on that port. */
export function localUrl(folder: string): string | undefined {
  const file = join(folder, 'gateway.json');
  if (!existsSync(file)) return undefined;
  const text = readText(file);
  try {
    const { url, pid } = JSON.parse(text) as { url: string; pid: number };
    return isRunning(pid) ? new URL(url).href : undefined;
  } catch (cause) {
    throw new Fault('gateway', `${file} is damaged. Restart the gateway, which writes it.`, { cause });
  }
}

const spelling = (url: string): string =>
  URL.canParse(url) ? new URL(url).href.replace('//localhost:', '//127.0.0.1:') : url;

/** The state folder's admin token goes to the gateway that runs from that folder, and nowhere else. */
export function findGateway(options: GatewayOptions, as: 'agent' | 'approver'): Connection {
  const named = options.url ?? variable('COUNTERSIGN_URL');
  const token = variable('COUNTERSIGN_TOKEN');
  if (named !== undefined && (token !== undefined || as === 'agent')) return { url: named, token };

  const folder = stateFolder(options);
  const url = localUrl(folder);
  if (named !== undefined && (url === undefined || spelling(url) !== spelling(named))) return { url: named };
  if (url === undefined) {
    throw new Fault(
      'gateway',
      `No gateway is running from ${folder}. Start one with "countersign serve", name another with --config or --state, or set COUNTERSIGN_URL.`,
    );
  }
  if (token !== undefined || as === 'agent') return { url, token };
  const tokenFile = adminTokenFile({ state: folder });
  return { url, token: existsSync(tokenFile) ? readText(tokenFile).trim() : undefined };
}
