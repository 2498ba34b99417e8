import type { Mode, Modes } from '../core/views.js';
import type { Config } from './schema.js';

type WithModes = Pick<Config, 'mode' | 'servers'>;

export const modeOf = ({ mode, servers }: WithModes, server: string): Mode =>
  servers.find(({ name }) => name === server)?.mode ?? mode;

/** One observed server makes the whole gateway say `observe`, so that whatever watches `mode` notices. */
export function modesOf(config: WithModes): Modes {
  const under = (mode: Mode) =>
    config.servers.map(({ name }) => name).filter((name) => modeOf(config, name) === mode);
  const [observing, enforcing] = [under('observe'), under('enforce')];
  const mode = observing.length > 0 ? 'observe' : enforcing.length > 0 ? 'enforce' : config.mode;
  return { mode, observing, enforcing };
}
