import { isDeepStrictEqual } from 'node:util';
import type { Logger } from 'pino';
import { modesOf } from '../../config/modes.js';
import { whereObserved } from '../../core/modes.js';
import type { LoadOptions } from '../../config/load.js';
import type { Config } from '../../config/schema.js';
import { watchConfig } from '../../config/watch.js';
import { messageOf } from '../../core/result.js';
import type { Lifetime } from './lifetime.js';

/** Settings that things were opened with. */
const NEED_RESTART = [
  'listen',
  'state',
  'ledger',
  'signing_key',
  'secrets_key',
  'temporal',
  'slack',
  'checkpoints',
] as const;

/** Applies the config again on SIGHUP or when its files change. A bad one leaves the last good one in force. */
export function reloadOnChange(parts: {
  options: LoadOptions;
  loaded: Config;
  running: () => Config;
  apply: (config: Config) => Promise<void>;
  logger: Logger;
  lifetime: Lifetime;
}): void {
  const { loaded, logger } = parts;
  const onError = (problem: string) =>
    logger.error({ problem }, 'the config was not reloaded; the last good one stays in force');
  async function apply(next: Config): Promise<void> {
    await parts.apply({
      ...next,
      ...Object.fromEntries(NEED_RESTART.map((key) => [key, parts.running()[key]])),
    });
    logger.info({ sha256: next.sha256 }, 'reloaded the config');
    const modes = modesOf(next);
    if (modes.mode === 'observe')
      logger.warn(`the mode is observe${whereObserved(modes)}: calls are recorded, and nothing is blocked`);
    for (const warning of next.warnings) logger.warn(warning);
    const waiting = NEED_RESTART.filter((key) => !isDeepStrictEqual(next[key], loaded[key]));
    if (waiting.length > 0) logger.warn(`changes to ${waiting.join(', ')} apply at the next start`);
  }
  let applying = Promise.resolve();
  const watcher = watchConfig(parts.options, loaded, {
    onChange(next) {
      applying = applying.then(() => apply(next)).catch((error: unknown) => onError(messageOf(error)));
    },
    onError,
  });
  process.on('SIGHUP', () => watcher.reload());
  parts.lifetime.onStop(() => watcher.close());
}
