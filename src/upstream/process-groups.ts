import { type ChildProcessByStdio, spawn } from 'node:child_process';
import type { Socket } from 'node:net';
import type { Writable } from 'node:stream';

// Each line lists the live groups. Its input ends when the gateway does, even by SIGKILL.
const WATCHDOG = `
while read -r line; do groups=$line; done
[ -n "$groups" ] || exit 0
sleep 1; for group in $groups; do kill -s TERM -- "-$group"; done
sleep 1; for group in $groups; do kill -s KILL -- "-$group"; done`;

export const HAS_PROCESS_GROUPS = process.platform !== 'win32';

/** Returns false once nothing is left of the group. */
export function signalGroup(leader: number, signal: NodeJS.Signals): boolean {
  try {
    return process.kill(HAS_PROCESS_GROUPS ? -leader : leader, signal);
  } catch {
    return false;
  }
}

/** Keeps a small shell beside the gateway, which ends the servers' process groups if the gateway cannot. */
export class ProcessGroups {
  private readonly leaders = new Set<number>();
  private watchdog?: ChildProcessByStdio<Writable, null, null>;

  add(leader: number): void {
    if (!HAS_PROCESS_GROUPS) return;
    this.leaders.add(leader);
    this.watchdog ??= this.startWatchdog();
    this.report();
  }

  remove(leader: number): void {
    this.leaders.delete(leader);
    this.report();
    if (this.leaders.size > 0) return;
    this.watchdog?.stdin.end();
    this.watchdog = undefined;
  }

  private report(): void {
    this.watchdog?.stdin.write(`${[...this.leaders].join(' ')}\n`);
  }

  private startWatchdog(): ChildProcessByStdio<Writable, null, null> {
    const watchdog = spawn('/bin/sh', ['-c', WATCHDOG], {
      detached: true,
      stdio: ['pipe', 'ignore', 'ignore'],
      env: { PATH: process.env.PATH },
    });
    const forget = () => {
      if (this.watchdog === watchdog) this.watchdog = undefined;
    };
    watchdog.on('error', forget).on('exit', forget).unref();
    (watchdog.stdin as Socket).on('error', forget).unref();
    return watchdog;
  }
}
