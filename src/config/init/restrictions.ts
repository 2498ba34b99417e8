import { valueAt } from '../problem.js';

const SERVERS_OFF = ['disabledMcpServers', 'disabledMcpjsonServers', 'mcp.excluded', 'excludeMCPServers'];
const SERVERS_ON = ['mcp.allowed', 'allowMCPServers'];
/** Rules about tools, which each client words in its own way and applies by the server's name. */
const CLIENT_RULES = ['excludeTools', 'tools.exclude', 'permission', 'permissions', 'sandbox'];

const settingOf = (settings: unknown, key: string): unknown =>
  valueAt(settings, [key]) ?? valueAt(settings, key.split('.'));

/** Why a client with these settings does not start a server, if it does not. */
export function whyOff(allSettings: unknown[], server: string): string | undefined {
  const lists = (keys: string[]) =>
    allSettings.flatMap((settings) =>
      keys.flatMap((key) => {
        const list = settingOf(settings, key);
        return Array.isArray(list) ? { key, has: list.includes(server) } : [];
      }),
    );
  const off = lists(SERVERS_OFF).find(({ has }) => has);
  const notOn = lists(SERVERS_ON).find(({ has }) => !has);
  return off ? `${off.key} lists it` : notOn && `${notOn.key} does not list it`;
}

export function rulesLeftInClient(settings: unknown, more: string[]): string[] {
  const keys = [...CLIENT_RULES, ...more].filter(
    (key) => Object.keys(settingOf(settings, key) ?? {}).length > 0,
  );
  return keys.length
    ? [`The gateway does not take over the client's own rules: ${keys.join(', ')}. Leave them in its file.`]
    : [];
}
