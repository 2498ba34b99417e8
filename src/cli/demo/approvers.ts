import { createInterface } from 'node:readline';
import { Fault } from '../../core/result.js';
import type { Page, RequestView } from '../../core/views.js';
import type { Client } from '../../sdk/index.js';
import { check, say } from './narrator.js';
import type { Stage } from './stage.js';

export interface Approver {
  /** Returns once the request has been decided. */
  decide(request: RequestView): Promise<void>;
  /** The last chance to look round, before the gateway is stopped. */
  linger(): Promise<void>;
  close(): void;
}

/** Makes the calls that the dashboard's page makes: the link, the cookie and its proof, the inbox, the vote. */
export function automaticApprover({ url, signInLink }: Stage): Approver {
  async function decide({ id, hash }: RequestView): Promise<void> {
    const page = await fetch(url);
    check(page.ok && (await page.text()).includes('<script'), `The dashboard is served at ${url}.`);

    const authorization = `Bearer ${signInLink.split('/').at(-1)}`;
    const signIn = () => fetch(`${url}/dashboard/link`, { method: 'POST', headers: { authorization } });
    const session = await signIn();
    check(session.ok && !(await signIn()).ok, 'Its sign-in link works, and only once.');

    const headers = {
      cookie: session.headers.getSetCookie()[0]?.split(';')[0] ?? '',
      'x-countersign-csrf': ((await session.json()) as { csrf: string }).csrf,
      'content-type': 'application/json',
    };
    const inbox = (await (
      await fetch(`${url}/v1/actions?status=pending`, { headers })
    ).json()) as Page<RequestView>;
    check(inbox.items.length === 1 && inbox.items[0]?.id === id, 'The inbox holds this one request.');

    const body = JSON.stringify({ hash });
    const vote = await fetch(`${url}/v1/actions/${id}/approve`, { method: 'POST', headers, body });
    check(vote.ok, 'It is approved from the dashboard, for this exact hash.');
  }
  const linger = () => Promise.resolve(say('The links end with the demo. Without --auto it waits for you.'));
  return { decide, linger, close: () => undefined };
}

/** The person at the terminal, who may answer there or in the dashboard. */
export function personAtTerminal({ signInLink }: Stage, api: Client): Approver {
  const terminal = createInterface({ input: process.stdin, terminal: false });
  const lines = terminal[Symbol.asyncIterator]();
  // A read that the dashboard overtook is kept for the next question, or it would swallow that answer.
  let nextLine: Promise<IteratorResult<string, undefined>> | undefined;

  async function ask(question: string, overtaken?: Promise<unknown>): Promise<string | undefined> {
    process.stdout.write(`   ${question} `);
    const line = await Promise.race([(nextLine ??= lines.next()), overtaken?.then(() => null) ?? nextLine]);
    if (!line || line.done || !process.stdin.isTTY) console.log();
    if (!line) return undefined;
    nextLine = undefined;
    if (line.done) throw new Fault('usage', 'Nobody is there to answer: run `countersign demo --auto`.');
    return line.value.trim().toLowerCase();
  }

  async function decide({ id, hash }: RequestView): Promise<void> {
    say(`Decide in the dashboard, which this link signs you in to: ${signInLink}`);
    const decided = api.ended(id);
    for (;;) {
      const answer = await ask('Or here: approve it? [y/n]', decided);
      if (answer === undefined) return;
      if (/^y(es)?$/.test(answer)) return void (await api.approve(id, { hash }));
      if (/^no?$/.test(answer)) return void (await api.reject(id, { hash, comment: 'Not this week.' }));
    }
  }

  return {
    decide,
    linger: () =>
      ask('The links work until you press Enter.').then(
        () => undefined,
        () => undefined,
      ),
    close: () => terminal.close(),
  };
}
