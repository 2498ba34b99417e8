import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { existsSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { type JsonObject, stringifyJson } from '../core/json.js';
import type { NotSentCode } from '../core/upstream.js';
import { splitLines } from './lines.js';
import { HAS_PROCESS_GROUPS, type ProcessGroups, signalGroup } from './process-groups.js';
import type { StdioServer } from './target.js';
import {
  atMost,
  type PendingRequest,
  idOf,
  parseMessage,
  type ReplyBounds,
  replyOf,
  tooLarge,
  type Transport,
  type TransportEvents,
} from './wire.js';

const INHERITED = ['HOME', 'LANG', 'LOGNAME', 'PATH', 'SHELL', 'TERM', 'TMPDIR', 'USER'];
const GRACE_MS = 1000;
const DRAIN_MS = 500;
const STDERR_CHARS_MAX = 2000;

// Whose reply an unreadable line was. Servers put the id either before the result or last of all.
const ID_FIRST =
  /^\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?"id":\s*"?(\d+)"?,\s*(?:"jsonrpc":\s*"2\.0",\s*)?"(?:result|error)"/;
const ID_LAST =
  /^\{\s*(?:"jsonrpc":\s*"2\.0",\s*)?"(?:result|error)".*"id":\s*"?(\d+)"?(?:,\s*"jsonrpc":\s*"2\.0")?\s*\}$/s;

function whyNotStarted({ command, cwd }: StdioServer, { code }: NodeJS.ErrnoException): string {
  if (cwd && !existsSync(cwd)) return `its folder ${cwd} does not exist; create it or correct \`cwd\``;
  if (code === 'ENOENT') return `the command "${command}" was not found; install it or correct \`command\``;
  return `the command "${command}" could not be run (${code}); check that it is an executable file`;
}

/** JSON-RPC over the pipes of a child that leads its own process group. */
export class StdioTransport implements Transport {
  private readonly child: ChildProcessWithoutNullStreams;
  private readonly unanswered = new Map<unknown, PendingRequest>();
  private readonly queue: (PendingRequest | string)[] = [];
  private readonly exited: Promise<unknown>;
  private stderr = '';
  private ended?: string;
  private closing?: Promise<void>;

  constructor(
    server: StdioServer,
    { bytesMax, results }: ReplyBounds,
    private readonly groups: ProcessGroups,
    private readonly events: TransportEvents,
  ) {
    const env = { ...Object.fromEntries(INHERITED.map((name) => [name, process.env[name]])), ...server.env };
    const child = spawn(server.command, server.args, { cwd: server.cwd, env, detached: HAS_PROCESS_GROUPS });
    this.child = child;
    if (child.pid) groups.add(child.pid);
    const drained = new Promise((resolve) => child.once('close', resolve));
    this.exited = new Promise((resolve) => child.once('exit', resolve).once('error', resolve));
    child.on('error', (error) => this.end(whyNotStarted(server, error), Promise.resolve(), 'unreachable'));
    child.on('exit', (code, signal) =>
      this.end(`its process ended ${signal ? `on ${signal}` : `with status ${code}`}`, drained),
    );
    child.stdin.on('error', () => void this.close());
    child.stdout.on('end', () => void this.close());
    const meter = results.meter(child.stdout);
    // What an ended process has left in the pipe is read at once, or a whole reply would be lost.
    child.once('exit', () => meter(0));
    child.stdout.once('close', () => meter(0));
    child.stdout.on(
      'data',
      splitLines(
        bytesMax,
        (line) => this.receive(line),
        (ends) => this.failOwner(ends, tooLarge(bytesMax())),
        (bytes) => meter(this.ended ? 0 : bytes),
      ),
    );
    child.stderr.setEncoding('utf8').on('data', (text: string) => {
      this.stderr = (this.stderr + text).slice(-STDERR_CHARS_MAX);
    });
  }

  send(pending: PendingRequest): void {
    if (this.ended) return pending.fail(this.ended);
    this.unanswered.set(pending.outgoing.id, pending);
    pending.release = () => this.unanswered.delete(pending.outgoing.id);
    this.queue.push(pending);
    this.pump();
  }

  post(message: JsonObject): Promise<void> {
    this.queue.push(stringifyJson(message));
    this.pump();
    return Promise.resolve();
  }

  begin(): Promise<void> {
    return Promise.resolve();
  }

  stderrTail(): string {
    // A line that was cut could hold the end of a secret, which nothing would recognise.
    return this.stderr.length < STDERR_CHARS_MAX ? this.stderr : this.stderr.replace(/^.*/, '');
  }

  close(): Promise<void> {
    return (this.closing ??= this.stop());
  }

  /** Requests wait here, not in the stream's buffer, where they would leave unchecked after `sendBy`. */
  private readonly pump = (): void => {
    const { stdin } = this.child;
    while (!this.ended && stdin.writable && stdin.writableLength === 0) {
      const next = this.queue.shift();
      if (next === undefined) return;
      if (typeof next === 'string') stdin.write(`${next}\n`, this.pump);
      else if (next.markSent()) stdin.write(`${next.outgoing.text}\n`, this.pump);
    }
  };

  private receive(line: string): void {
    if (!line.startsWith('{')) return;
    const message = parseMessage(line);
    if (!message) this.failOwner(line, 'the reply was not valid JSON');
    else if (message.jsonrpc !== '2.0') return;
    else if (typeof message.method === 'string') this.events.onMessage(message);
    else this.unanswered.get(idOf(message.id))?.settle(replyOf(message));
  }

  private failOwner(line: string, cause: string): void {
    const id = (ID_FIRST.exec(line) ?? ID_LAST.exec(line))?.[1];
    this.unanswered.get(Number(id))?.fail(cause);
  }

  private end(cause: string, drained: Promise<unknown>, code?: NotSentCode): void {
    if (this.ended) return;
    this.ended = cause;
    this.events.onBroken(cause);
    void this.close();
    // A reply may still be in the pipe, which a grandchild may also hold open.
    void atMost(DRAIN_MS, drained).then(() =>
      this.unanswered.forEach((pending) => pending.fail(cause, code)),
    );
  }

  private async stop(): Promise<void> {
    const { pid, stdin, stdout, stderr } = this.child;
    if (!pid) return;
    stdin.end();
    await atMost(GRACE_MS, this.exited);
    const deadline = Date.now() + GRACE_MS;
    signalGroup(pid, 'SIGTERM');
    // SIGCONT both asks whether anything is left and lets a stopped process act on SIGTERM.
    while (signalGroup(pid, 'SIGCONT') && Date.now() < deadline) await sleep(20);
    signalGroup(pid, 'SIGKILL');
    await this.exited;
    this.groups.remove(pid);
    setTimeout(() => [stdin, stdout, stderr].forEach((pipe) => pipe.destroy()), DRAIN_MS).unref();
  }
}
