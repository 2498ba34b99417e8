import type { Settings } from './schema.js';

/** Who a loopback caller is when the config has no `agents`. */
export const LOCAL_AGENT = 'local';

export const agentsOf = ({
  agents,
}: Pick<Settings, 'agents'>): { name: string; env?: string; token?: string }[] =>
  agents ?? [{ name: LOCAL_AGENT }];
