import { appendFileSync, createReadStream, mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { Config } from '../../config/schema.js';
import { createSummary, type Replayed, type ReplaySummary, UNJUDGED } from '../../core/replay.js';
import { localDisk } from '../../engine/local-disk.js';
import { createReplay } from '../../engine/replay.js';
import { createRulebook } from '../../policy/rulebook.js';
import { type ConfigOptions, configFrom } from '../options/config.js';
import { withStoredLedger } from '../options/stored-ledger.js';
import { columns, counted, print } from '../output/print.js';
import { progressBar } from '../output/progress.js';
import { saveText } from '../output/save.js';

/** A write for each request would cost more than judging it. */
const CHUNK_CHARS = 32_000;

export interface ReplayOptions extends ConfigOptions {
  with?: string;
  since?: number;
  server?: string;
  json?: boolean;
}

/** A file of rules alone is tried on the servers, and so the packs, of the config in force. */
async function rulesToTry(config: Config, file: string | undefined): Promise<Config> {
  if (file === undefined) return config;
  const next = await configFrom({ config: file });
  const { servers, packs, baseFolders } = next.servers.length > 0 ? next : config;
  return { ...next, servers, packs, baseFolders, state: config.state, ledger: config.ledger };
}

function summaryLines({ total, rules, gaps }: ReplaySummary, { with: file }: ReplayOptions): string[] {
  const sum = (groups: { count: number }[]) => groups.reduce((all, { count }) => all + count, 0);
  const changes = rules.map((each) => [
    String(each.count),
    each.before,
    each.after,
    each.examples[0] ?? '',
    each.rule,
  ]);
  const left = gaps.map(({ count, examples, why }) => [String(count), examples[0] ?? '', UNJUDGED[why]]);
  return [
    `Of ${counted(total, 'request')}, ${sum(rules)} would be decided differently ${file === undefined ? 'with the present rules enforced' : `under ${file}`}.`,
    ...(rules.length > 0
      ? ['', ...columns([['COUNT', 'WAS', 'WOULD BE', 'EXAMPLE', 'RULE'], ...changes])]
      : []),
    ...(gaps.length > 0
      ? ['', `${sum(gaps)} cannot be judged:`, ...columns([['COUNT', 'EXAMPLE', 'WHY'], ...left])]
      : []),
  ];
}

/** Neither list is held in memory: one is written as it comes, and the other waits in a file. */
async function* jsonOf(all: AsyncIterable<Replayed>, summary: () => ReplaySummary): AsyncGenerator<string> {
  const folder = mkdtempSync(join(tmpdir(), 'countersign-replay-'));
  const waiting = join(folder, 'unjudged');
  const item = (value: object, at: number) => `${at > 0 ? ',' : ''}\n    ${JSON.stringify(value)}`;
  let [changed, unjudged] = [0, 0];
  let [toPrint, toKeep] = ['{\n  "changed": [', ''];
  try {
    for await (const one of all) {
      if ('why' in one) toKeep += item({ id: one.id, why: UNJUDGED[one.why], code: one.why }, unjudged++);
      else if (one.before !== one.after) toPrint += item({ ...one, rule: undefined }, changed++);
      if (toPrint.length + toKeep.length < CHUNK_CHARS) continue;
      appendFileSync(waiting, toKeep);
      yield toPrint;
      toPrint = toKeep = '';
    }
    appendFileSync(waiting, toKeep);
    yield `${toPrint}\n  ],\n  "unjudged": [`;
    yield* createReadStream(waiting, 'utf8') as AsyncIterable<string>;
    const { total, rules } = summary();
    yield `\n  ],\n  "rules": [${rules.map(item).join('')}\n  ],\n  "total": ${total}\n}\n`;
  } finally {
    rmSync(folder, { recursive: true, force: true });
  }
}

export async function replayPolicy(options: ReplayOptions): Promise<void> {
  const config = await configFrom(options);
  const rulebook = createRulebook(await rulesToTry(config, options.with), { disk: localDisk });
  const filter = { since: options.since, server: options.server };
  const bar = progressBar('Replaying');
  const summary = createSummary();
  await withStoredLedger(config, async (ledger) => {
    const replay = createReplay(ledger, rulebook, { enforcing: options.with === undefined });
    // JSON on the same terminal would be written over the bar.
    const total = options.json && process.stdout.isTTY ? 0 : await ledger.countPast(filter);
    async function* all() {
      let done = 0;
      for await (const stored of ledger.pastRequests(filter)) {
        const one = await replay(stored);
        summary.add(one);
        bar.update(++done, total);
        yield one;
      }
    }
    if (options.json) return saveText('-', jsonOf(all(), summary.result), 0);
    for (const replaying = all(); !(await replaying.next()).done;);
  }).finally(bar.clear);
  if (!options.json) print({}, undefined, summaryLines(summary.result(), options));
}
