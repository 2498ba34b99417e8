// `countersign hook CLIENT`. The build bundles it into one file, since it starts twice for every tool call.
import { writeSync } from 'node:fs';
import { parseArgs } from 'node:util';
import { isObject } from '../core/json.js';
import { messageOf } from '../core/result.js';
import { CLIENT_NAMES, CLIENTS, type HookEvent } from './clients.js';
import { findGateway } from './gateway.js';

/** The one status that blocks in every client. On any other failure, and after their time limit, they run the tool. */
const EXIT_BLOCK = 2;
/** The shortest time that any of the clients gives a hook unless told otherwise. */
const TIMEOUT_SECONDS = 60;
const MARGIN_MS = 5000;

/** After a tool nothing is left to block, and a blocking answer would hide its result or restart the turn. */
let blocks = true;

function exit(message?: string): never {
  try {
    if (message !== undefined) writeSync(2, `Countersign: ${message}\n`);
  } finally {
    process.exit(message === undefined ? 0 : blocks ? EXIT_BLOCK : 1);
  }
}

const fail = (error: unknown) =>
  exit(
    blocks
      ? `This call did NOT run, because the hook failed: ${messageOf(error)}. Tell the user.`
      : messageOf(error),
  );

async function readEvent(): Promise<HookEvent> {
  const pieces: Buffer[] = [];
  for await (const piece of process.stdin) pieces.push(piece as Buffer);
  // Half of a surrogate pair cannot be hashed, and a program would get U+FFFD for it too.
  const event: unknown = JSON.parse(
    new TextDecoder().decode(Buffer.concat(pieces)),
    (_key, value: unknown) =>
      typeof value === 'string' ? value.replace(/\p{Surrogate}/gu, '\uFFFD') : value,
  );
  if (!isObject(event) || typeof event.hook_event_name !== 'string')
    throw new Error('its input is not a hook event');
  return event as unknown as HookEvent;
}

async function main(): Promise<string | undefined> {
  const text = { type: 'string' } as const;
  const options = { server: text, url: text, state: text, config: { ...text, short: 'c' }, timeout: text };
  const { values, positionals } = parseArgs({ options, allowPositionals: true });
  const client = CLIENT_NAMES.find((name) => name === positionals[1]);
  if (!client) throw new Error(`the client must be one of ${CLIENT_NAMES.join(', ')}`);
  const timeoutMs = Number(values.timeout ?? TIMEOUT_SECONDS) * 1000;
  if (!(timeoutMs > 0)) throw new Error('--timeout must be a number of seconds');
  const allowedMs = Math.max(timeoutMs - MARGIN_MS, timeoutMs / 2);
  const deadline = Date.now() + allowedMs;
  setTimeout(() => fail('it ran out of time'), allowedMs);

  const event = await readEvent();
  const { hook_event_name: hookEventName, cwd = process.cwd() } = event;
  const moment = CLIENTS[client].events[hookEventName];
  if (moment === undefined && /^(Pre|Before)Tool/.test(hookEventName))
    throw new Error(`${hookEventName} is no event of ${client}`);
  blocks = moment === 'before';
  if (moment === undefined) return undefined;
  const gateway = await findGateway(values, cwd);
  // Nothing is printed to let a tool through, since "allow" would skip the client's own permissions.
  if (moment === 'before')
    return (await import('./before.js')).beforeTool({
      client,
      event,
      cwd,
      server: values.server ?? 'workspace',
      gateway,
      deadline,
    });
  const { afterTool, endTurn } = await import('./after.js');
  if (moment === 'end') await endTurn(event, gateway);
  const additionalContext = moment === 'after' && (await afterTool(event, gateway));
  if (additionalContext)
    writeSync(1, JSON.stringify({ hookSpecificOutput: { hookEventName, additionalContext } }));
  return undefined;
}

process.on('uncaughtException', fail);
for (const signal of ['SIGTERM', 'SIGINT', 'SIGHUP']) process.on(signal, () => fail('it was stopped'));
main().then(exit, fail);
