import { execFile } from 'node:child_process';
import type { Logger } from 'pino';
import type { Config } from '../config/schema.js';
import { messageOf } from '../core/result.js';
import { shorten, visibleLine } from '../core/text.js';
import type { Ledger } from '../ledger/ledger.js';

/** A burst of calls makes one notice. */
const GATHER_MS = 500;
const SUMMARY_CHARS_MAX = 200;
const PROGRAM_MS_MAX = 10_000;
const APPLE_SCRIPT =
  'on run argv\ndisplay notification (item 2 of argv) with title (item 1 of argv)\nend run';

/** An agent's words go as an argument, never into a script. notify-send reads backslashes and markup in a body. */
export function desktopCommand(platform: string, title: string, body: string): [string, string[]] {
  if (platform === 'darwin') return ['osascript', ['-e', APPLE_SCRIPT, title, body]];
  const plain = body
    .replaceAll('\\', '\\\\')
    .replaceAll('&', '&amp;')
    .replaceAll('<', '&lt;')
    .replaceAll('>', '&gt;');
  return ['notify-send', ['--app-name=Countersign', '--', title, plain]];
}

/** Tells this machine's desktop of each call that begins to wait, on any node. Returns the way to stop. */
export function notifyDesktop(parts: { ledger: Ledger; config: () => Config; logger: Logger }): () => void {
  const { ledger, config, logger } = parts;
  const told = new Set<string>();
  const fresh = new Set<string>();
  let timer: NodeJS.Timeout | undefined;
  let warned = false;

  function warn(cause: string): void {
    if (!warned) logger.warn({ cause }, 'could not show a desktop notice, which notify.desktop asks for');
    warned = true;
  }

  async function show(): Promise<void> {
    const ids = [...fresh];
    fresh.clear();
    timer = undefined;
    const first = ids[0] === undefined ? undefined : await ledger.loadRequest(ids[0]);
    if (!first) return;
    const { agent, tool, server } = first.record;
    const title = ids.length === 1 ? 'Approval needed' : `${ids.length} calls need approval`;
    const body = shorten(
      visibleLine(`${agent}: ${first.summary ?? `${tool} on ${server}`}`),
      SUMMARY_CHARS_MAX,
    );
    const [program, args] = desktopCommand(process.platform, title, body);
    // The error's own message quotes the command line.
    execFile(program, args, { timeout: PROGRAM_MS_MAX }, (error) => {
      if (error) warn(error.code === 'ENOENT' ? `${program} is not installed` : `${program} failed`);
    });
  }

  const stop = ledger.feed.changes.on(({ id, status }) => {
    if (status !== 'pending') {
      told.delete(id);
      fresh.delete(id);
    } else if (config().notify.desktop && !told.has(id)) {
      told.add(id);
      fresh.add(id);
      timer ??= setTimeout(() => void show().catch((error: unknown) => warn(messageOf(error))), GATHER_MS);
    }
  });
  return () => {
    stop();
    clearTimeout(timer);
  };
}
