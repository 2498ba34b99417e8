import type { Logger } from 'pino';
import { parseJson, stringifyJson } from '../../core/json.js';
import { messageOf } from '../../core/result.js';
import type { Ledger } from '../../ledger/ledger.js';

/** Twice the default `limits.result_bytes`, and well short of the longest string and the largest row. */
const UNPOSTED_CHARS_MAX = 128 * 2 ** 20;

export interface MailboxParts {
  ledger: Pick<Ledger, 'feed' | 'postMail' | 'takeMail' | 'discardMail'>;
  /** This node's address. */
  self: string;
  logger: Logger;
}

/** Messages between nodes, through the ledger. Each arrives at most once, and in the order of sending. */
export function openMailbox<Message>(
  { ledger, self, logger }: MailboxParts,
  onMessage: (message: Message) => void,
) {
  /** By recipient. What is sent while a row is being written shares the next row. */
  const batches = new Map<string, { lines: string[]; posted: Promise<void> }>();
  let unpostedChars = 0;
  let posting: Promise<unknown> = Promise.resolve();
  let collecting = Promise.resolve();
  let collectionDue = false;

  function startBatch(to: string) {
    const lines: string[] = [];
    const posted = posting.then(async () => {
      batches.delete(to);
      const body = lines.join('');
      await ledger.postMail(to, body).finally(() => (unpostedChars -= body.length));
    });
    posting = posted.catch(() => undefined);
    batches.set(to, { lines, posted });
    return { lines, posted };
  }

  async function send(to: string, message: Message): Promise<void> {
    const line = `${stringifyJson(message)}\n`;
    if (unpostedChars + line.length > UNPOSTED_CHARS_MAX) throw new Error('too much waits to be relayed');
    unpostedChars += line.length;
    const { lines, posted } = batches.get(to) ?? startBatch(to);
    lines.push(line);
    await posted;
  }

  function collect(): void {
    if (collectionDue) return;
    collectionDue = true;
    collecting = collecting
      .then(async () => {
        collectionDue = false;
        for (const body of await ledger.takeMail(self))
          for (const line of body.split('\n').slice(0, -1)) onMessage(parseJson(line) as Message);
      })
      .catch((error: unknown) => logger.warn({ cause: messageOf(error) }, 'cannot hear the other nodes'));
  }

  const stopHearing = ledger.feed.mail.on((recipient) => recipient === self && collect());
  return {
    send,
    collect,
    /** Resolves once all that was sent has been posted, or has failed. */
    close(): Promise<unknown> {
      stopHearing();
      return posting;
    },
  };
}
