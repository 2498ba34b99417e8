import { existsSync } from 'node:fs';
import type { Command } from 'commander';
import { shorten } from '../../core/text.js';
import { remoteCommand, type RemoteOptions, withGateway } from '../options/remote.js';
import { modeLines, pauseLines } from '../output/gate-state.js';
import { columns, fromNow, print } from '../output/print.js';

const WAITING_SHOWN_MAX = 10;
const SUMMARY_CHARS_MAX = 100;

async function status(options: RemoteOptions): Promise<void> {
  const { findGateway, stateFolder } = await import('../options/find-gateway.js');
  const { runningGateway } = await import('../../config/find-config.js');
  const { logFile } = await import('../wiring/background.js');
  const { installedHooks } = await import('../hook-install/client-settings.js');
  const [overview, { items }] = await withGateway(options, (client) =>
    Promise.all([client.overview(1), client.list({ status: 'pending', limit: WAITING_SHOWN_MAX })]),
  );
  const url = findGateway(options, 'approver').url.replace(/\/$/, '');
  const folder = stateFolder(options);
  const here = runningGateway(folder);
  const local = here?.url === `${url}/` ? { pid: here.pid, state: folder } : { pid: null, state: null };
  const log = local.state && existsSync(logFile(folder)) ? logFile(folder) : null;
  const hooks = installedHooks();
  const { mode, observing, paused, pending, unknown } = overview;
  print(options, { url, ...local, log, hooks, mode, observing, paused, pending, unknown, waiting: items }, [
    `Countersign is running at ${url}${local.pid ? `, as process ${local.pid}` : ''}.`,
    ...columns(
      Object.entries({ State: local.state, Log: log }).flatMap(([name, path]) =>
        path ? [[name, path]] : [],
      ),
    ),
    ...hooks.map((file) => `Hook   ${file}`),
    ...modeLines(overview),
    ...pauseLines(overview),
    '',
    pending > 0 ? `Waiting for approval: ${pending}` : 'Nothing waits for approval.',
    ...columns(
      items.map(({ id, created_at, summary }) => [
        `  ${id}`,
        fromNow(created_at),
        shorten(summary, SUMMARY_CHARS_MAX),
      ]),
    ),
    ...(unknown > 0 ? [`Outcome unknown: ${unknown}. See \`countersign list --unknown\`.`] : []),
  ]);
}

async function stop(options: RemoteOptions): Promise<void> {
  const { stateFolder } = await import('../options/find-gateway.js');
  const { stopGateway } = await import('../wiring/background.js');
  const state = stateFolder(options);
  const pid = await stopGateway(state);
  print(options, { stopped: pid !== undefined, state }, [
    pid === undefined ? `No gateway is running from ${state}.` : `Stopped the gateway, process ${pid}.`,
  ]);
}

export function registerStatus(program: Command): void {
  remoteCommand(program, 'status', 'show where the gateway runs, and what waits for a person').action(status);
  program
    .command('stop')
    .description('stop the gateway on this machine, once the calls that it has sent have finished')
    .option('-c, --config <file>', 'the config file that names its state folder')
    .option('--state <folder>', 'its state folder (default: COUNTERSIGN_STATE, else as in countersign.yaml)')
    .option('--json', 'print JSON')
    .action(stop);
}
