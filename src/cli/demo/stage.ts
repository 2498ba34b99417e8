import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, realpathSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { createInterface } from 'node:readline';
import { fileURLToPath } from 'node:url';
import { stringify } from 'yaml';
import { CONFIG_FILE, STATE_FOLDER } from '../../config/default-names.js';
import { Fault } from '../../core/result.js';
import { adminTokenFile } from '../wiring/admin.js';

export const CLI = fileURLToPath(new URL('../main.js', import.meta.url));

// Made-up figures.
const PRICES = 'commodity,last_week,this_week\ncocoa,8200,8610\ncoffee,5400,5292\nsugar,480,486\n';

/** A real `countersign serve` in front of the real filesystem server, in a folder that is gone afterwards. */
export interface Stage {
  folder: string;
  pricesFile: string;
  reportFile: string;
  url: string;
  signInLink: string;
  approverToken: string;
}

function configFor(site: string) {
  const filesystem = createRequire(import.meta.url).resolve(
    '@modelcontextprotocol/server-filesystem/dist/index.js',
  );
  return {
    listen: '127.0.0.1:0',
    temporal: { port: 0, ui_port: 0 },
    servers: [{ name: 'site', command: process.execPath, args: [filesystem, site] }],
    // The agent is told at once that its call waits. By default it would be held for 45 s first.
    approvals: { hold: '0s' },
    policies: [
      { id: 'reading', match: { tool: 'read_*' }, effect: 'allow' },
      { id: 'publishing', match: { tool: 'write_file' }, effect: 'pending' },
    ],
    tools: [
      { match: { tool: 'write_file' }, kind: 'once', window: '24h', summary: 'Publish the market report' },
    ],
  };
}

async function readSignInLink(output: NodeJS.ReadableStream): Promise<string> {
  for await (const line of createInterface(output)) {
    const link = /http:\S+\/#\/sign-in\/[\w-]+/.exec(line)?.[0];
    if (link) return link;
  }
  throw new Fault('gateway', 'The demo stops here, because its gateway did not start.');
}

/** Runs `play`, and then removes every process and file, on Ctrl-C too. */
export async function onStage(play: (stage: Stage) => Promise<void>): Promise<void> {
  const folder = realpathSync(mkdtempSync(join(tmpdir(), 'countersign-demo-')));
  const site = join(folder, 'site');
  const [pricesFile, reportFile] = [join(site, 'prices.csv'), join(site, 'market-report.md')];
  mkdirSync(site);
  writeFileSync(pricesFile, PRICES);
  writeFileSync(join(folder, CONFIG_FILE), stringify(configFor(site)));

  const gateway = spawn(process.execPath, [CLI, 'serve', '--config', join(folder, CONFIG_FILE)], {
    // Its own process group, so that Ctrl-C stops it once, from here.
    detached: process.platform !== 'win32',
    stdio: ['ignore', 'pipe', 'inherit'],
    env: { LOG_LEVEL: 'warn', ...process.env },
  });
  const exited = once(gateway, 'exit');
  const interrupted = new Promise<never>((_resolve, reject) => {
    for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) {
      process.on(signal, () => reject(new Fault('gateway', 'The demo was interrupted.')));
    }
  });

  async function perform(): Promise<void> {
    const signInLink = await readSignInLink(gateway.stdout);
    gateway.stdout.resume();
    const approverToken = readFileSync(adminTokenFile({ state: join(folder, STATE_FOLDER) }), 'utf8').trim();
    await play({
      folder,
      pricesFile,
      reportFile,
      url: new URL(signInLink).origin,
      signInLink,
      approverToken,
    });
  }

  try {
    await Promise.race([perform(), interrupted]);
  } finally {
    gateway.kill('SIGTERM');
    await exited;
    rmSync(folder, { recursive: true, force: true, maxRetries: 3 });
  }
}
