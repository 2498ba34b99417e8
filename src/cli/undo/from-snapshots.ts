import { randomUUID } from 'node:crypto';
import { createInterface } from 'node:readline/promises';
import { countChanges, type UndoPlan } from '../../core/disk-changes.js';
import { whyNotWhole } from '../../core/ids.js';
import { Fault, messageOf, type Result } from '../../core/result.js';
import { planLines } from '../../core/snapshot-undo.js';
import { visibleLine } from '../../core/text.js';
import { openSnapshots, type Snapshots, type UndoTarget } from '../../workspace/snapshots/index.js';
import { type RemoteOptions, withGateway } from '../options/remote.js';
import { counted, print } from '../output/print.js';

export interface UndoOptions extends RemoteOptions {
  session?: string;
  since?: string;
  dryRun?: boolean;
}

const tell = (lines: string[]) => console.error(lines.map(visibleLine).join('\n'));

function planOf(result: Result<UndoPlan>): UndoPlan {
  if (!result.ok) throw new Fault('gateway', result.message);
  return result.value;
}

function targetOf(id: string | undefined, { session, since }: UndoOptions): UndoTarget {
  const shortened = whyNotWhole(id ?? since ?? '');
  if (shortened) throw new Fault('usage', shortened);
  if (id !== undefined && session === undefined && since === undefined) return { request: id.toLowerCase() };
  if (id === undefined && session !== undefined) return { session, since: since?.toLowerCase() };
  throw new Fault(
    'usage',
    'Name one request ("undo ID"), or a session ("undo --session NAME [--since ID]").',
  );
}

/** Says what is in doubt before anything changes. At a terminal, it also waits for a yes. */
async function goesAhead(plan: UndoPlan): Promise<boolean> {
  if (plan.warnings.length === 0 || countChanges(plan.changes) === 0) return true;
  tell([...plan.warnings, `This undo is about to change ${plan.root}:`, ...planLines(plan, Infinity)]);
  if (!process.stdin.isTTY) return true;
  const terminal = createInterface({ input: process.stdin, output: process.stderr });
  const answer = await terminal.question('Go ahead? [y/N] ').finally(() => terminal.close());
  return /^y(es)?$/i.test(answer.trim());
}

/** The disk is put right whether or not a gateway hears of it. */
async function record(snapshots: Snapshots, step: string, done: UndoPlan, options: UndoOptions) {
  try {
    const request = await withGateway(options, (client) => client.recordUndo(step, done));
    await snapshots.rename(step, request.id);
    return request;
  } catch (error) {
    tell([`The undo is done, but has no receipt. ${messageOf(error)}`]);
    return undefined;
  }
}

/** False where the request is for the gateway to undo: it ran the call itself, or this machine has no snapshot. */
export async function undoFromSnapshots(id: string | undefined, options: UndoOptions): Promise<boolean> {
  const target = targetOf(id, options);
  const snapshots = openSnapshots();
  const isForGateway = async (request: string) =>
    (await withGateway(options, (client) => client.get(request)).catch(() => undefined))?.executor ===
    'gateway';
  if ('request' in target && !options.dryRun && !snapshots.stepOf(target.request)) return false;
  const plan = planOf(await snapshots.planUndo(target));
  const steps =
    plan.requests.length === 1 ? `request ${plan.requests[0]}` : counted(plan.requests.length, 'step');
  if (options.dryRun) {
    print(options, plan, [
      ...plan.warnings,
      `Undoing ${steps} would change ${plan.root}:`,
      ...planLines(plan, Infinity),
    ]);
    return true;
  }
  if (!(await goesAhead(plan))) throw new Fault('usage', 'Nothing was changed.');
  if ('request' in target && (await isForGateway(target.request))) return false;
  if (countChanges(plan.changes) === 0 && plan.left.length > 0) {
    print(options, plan, [
      `Nothing of ${steps} was undone in ${plan.root}.`,
      ...planLines(plan, Infinity).slice(1),
    ]);
    process.exitCode = 1;
    return true;
  }

  const step = randomUUID();
  const done = planOf(await snapshots.undo({ requests: plan.requests }, step));
  const request = await record(snapshots, step, done, options);
  const undo = request?.id ?? step;
  print(options, { ...request, id: undo, ...done }, [
    `Undid ${steps} in ${done.root}:`,
    ...planLines(done),
    ...(countChanges(done.changes) > 0 ? [`To take this back: countersign undo ${undo}`] : []),
  ]);
  return true;
}
