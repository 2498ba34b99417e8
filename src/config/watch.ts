import { readFileSync } from 'node:fs';
import { messageOf } from '../core/result.js';
import { loadConfig, type LoadOptions } from './load.js';
import { suspectedLoosening, type Version } from './loosening.js';
import type { Config } from './schema.js';
import { readText } from './yaml-file.js';

const POLL_MS = 250;

interface ConfigListener {
  onChange(config: Config): void;
  /** The files do not load, or look half saved. The last good config stays in force. */
  onError(message: string): void;
}

function bytesOf(file: string): string | null {
  try {
    return readFileSync(file, 'latin1');
  } catch {
    return null;
  }
}

function textOf(file: string): string | null {
  try {
    return readText(file);
  } catch {
    return null;
  }
}

const snapshot = ({ config }: Version): string => JSON.stringify(config.files.map(bytesOf));

const versionOf = (config: Config): Version => ({
  config,
  texts: new Map(config.files.map((file) => [file, textOf(file)])),
});

/**
 * Polls the files' contents by path, which also sees what change events miss: a save by rename, a swapped
 * symlink, a network mount. A change counts once two polls agree, because half of a file can be a valid config.
 */
export function watchConfig(
  options: LoadOptions,
  current: Config,
  listener: ConfigListener,
): { reload(): void; close(): void } {
  let inForce = versionOf(current);
  // Unknown at first: the files may have changed between the caller's load and now.
  let tried: string | undefined;
  let previous: string | undefined;

  function load(onRequest: boolean): void {
    tried = snapshot(inForce);
    try {
      const config = loadConfig(options);
      if (JSON.stringify(config) === JSON.stringify(inForce.config) && !onRequest) return;
      // A file that was emptied is a failed save, and the defaults would drop every token and policy.
      if (config.servers.length === 0 && inForce.config.servers.length > 0) {
        listener.onError(
          'The config now names no server, so it was not applied. Restart to run without servers.',
        );
        return;
      }
      const next = versionOf(config);
      const suspicion = onRequest ? undefined : suspectedLoosening(inForce, next);
      if (suspicion) {
        listener.onError(
          `${suspicion}. That may be a save that was cut short, so it was not applied. If you mean it, send SIGHUP (kill -HUP ${process.pid}) or restart.`,
        );
        return;
      }
      listener.onChange(config);
      inForce = next;
    } catch (error) {
      listener.onError(messageOf(error));
    }
  }

  const timer = setInterval(() => {
    const now = snapshot(inForce);
    if (now !== tried && now === previous) load(false);
    previous = now;
  }, POLL_MS).unref();

  return {
    reload: () => {
      load(true);
    },
    close: () => {
      clearInterval(timer);
    },
  };
}
