import { readFileSync } from 'node:fs';
import { messageOf } from '../core/result.js';
import { loadConfig, type LoadOptions } from './load.js';
import type { Config } from './schema.js';

const POLL_MS = 250;

interface ConfigListener {
  onChange(config: Config): void;
  /** The files no longer load. The last good config stays in force. */
  onError(message: string): void;
}

function snapshot(files: string[]): string {
  const texts = files.map((file) => {
    try {
      return readFileSync(file, 'latin1');
    } catch {
      return null;
    }
  });
  return JSON.stringify(texts);
}

/**
 * Polls the files' contents by path, which also sees what change events miss: a save by rename, a swapped
 * symlink, a network mount. A change counts once two polls agree, because half of a file can be a valid config.
 */
export function watchConfig(
  options: LoadOptions,
  current: Config,
  listener: ConfigListener,
): { reload(): void; close(): void } {
  let inForce = current;
  // Unknown at first: the files may have changed between the caller's load and now.
  let tried: string | undefined;
  let previous: string | undefined;

  function load(evenIfUnchanged: boolean): void {
    tried = snapshot(inForce.files);
    try {
      const config = loadConfig(options);
      if (JSON.stringify(config) === JSON.stringify(inForce) && !evenIfUnchanged) return;
      // A file that was emptied is a failed save, and the defaults would drop every token and policy.
      if (config.servers.length === 0 && inForce.servers.length > 0) {
        listener.onError(
          'The config now names no server, so it was not applied. Restart to run without servers.',
        );
        return;
      }
      listener.onChange(config);
      inForce = config;
    } catch (error) {
      listener.onError(messageOf(error));
    }
  }

  const timer = setInterval(() => {
    const now = snapshot(inForce.files);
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
