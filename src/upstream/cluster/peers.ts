import { Fault, type FaultCode, messageOf } from '../../core/result.js';
import { after, atMost } from '../wire.js';
import { type MailboxParts, openMailbox } from './mailbox.js';

const OPEN_CALLS_MAX = 50_000;
const CLOSE_MS_MAX = 2000;

/** `not_home` is the one failure which shows that nothing was sent. `undelivered` is the ledger's fault. */
type UnansweredCode = 'not_home' | 'undelivered';

type Ending =
  { value?: unknown } | { fault: string; code?: FaultCode } | { unanswered: string; code?: UnansweredCode };

type Message<Body> = { from: string } & (
  | { type: 'call'; id: number; body: Body }
  | { type: 'tell'; body: Body }
  | { type: 'cancel'; id: number }
  | { type: 'keep'; ids: number[] }
  | { type: 'end'; id: number; ending: Ending }
);

/** The other node may or may not have acted. The message is a clause, in the gateway's own words. */
export class Unanswered extends Error {
  constructor(
    message: string,
    readonly code?: UnansweredCode,
  ) {
    super(message);
  }
}

const UNDELIVERED = 'the request could not be passed through the ledger to the node that runs it';
const LOST = 'a message between nodes was lost';

interface PeerParts<Body> extends MailboxParts {
  /** How long a call is served, and a message kept, with no word from the node that it belongs to. */
  silenceMsMax: () => number;
  /** `over` is aborted once the caller has cancelled, or has gone silent. */
  serve(body: Body, from: string, over: AbortSignal): Promise<unknown>;
}

/** Calls between nodes. One may stay open for as long as both live: `keepAlive` finds those that either end has lost. */
export function createPeers<Body>(parts: PeerParts<Body>) {
  const { ledger, self: from, logger, silenceMsMax } = parts;
  const made = new Map<number, { to: string; end(ending: Ending): void }>();
  const served = new Map<string, { over: AbortController; heardAt: number }>();
  const mailbox = openMailbox(parts, receive);
  let nextId = 0;

  // Whoever misses this message learns of it at the next `keepAlive`.
  const post = (to: string, message: Message<Body>) => void mailbox.send(to, message).catch(() => undefined);

  function stopServing(key: string): void {
    served.get(key)?.over.abort();
    served.delete(key);
  }

  function endingOf(error: unknown): Ending {
    if (error instanceof Unanswered) return { unanswered: error.message, code: error.code };
    if (error instanceof Fault) return { fault: error.message, code: error.code };
    logger.error({ err: error }, 'a request from another node failed');
    return { unanswered: 'the node that runs it failed, and its log has the cause' };
  }

  async function answer(caller: string, id: number, body: Body): Promise<void> {
    const over = new AbortController();
    served.set(`${caller} ${id}`, { over, heardAt: Date.now() });
    const ending = await parts.serve(body, caller, over.signal).then((value) => ({ value }), endingOf);
    if (!over.signal.aborted) post(caller, { type: 'end', from, id, ending });
    stopServing(`${caller} ${id}`);
  }

  function keep(caller: string, id: number): void {
    const call = served.get(`${caller} ${id}`);
    if (call) call.heardAt = Date.now();
    // Messages keep their order, so an answer that is on its way arrives before this.
    else post(caller, { type: 'end', from, id, ending: { unanswered: LOST, code: 'undelivered' } });
  }

  function receive(message: Message<Body>): void {
    if (message.type === 'call') void answer(message.from, message.id, message.body);
    else if (message.type === 'tell')
      parts.serve(message.body, message.from, AbortSignal.abort()).catch(endingOf);
    else if (message.type === 'cancel') stopServing(`${message.from} ${message.id}`);
    else if (message.type === 'keep') for (const id of message.ids) keep(message.from, id);
    else if (made.get(message.id)?.to === message.from) made.get(message.id)?.end(message.ending);
  }

  /** Rejects with `Unanswered`, or with the Fault that the other node threw. */
  function call(to: string, body: Body, limits: { signal?: AbortSignal; timeoutMs?: number }) {
    const { signal, timeoutMs } = limits;
    return new Promise<unknown>((resolve, reject) => {
      if (signal?.aborted) throw new Unanswered('the caller cancelled it');
      if (made.size >= OPEN_CALLS_MAX) throw new Unanswered('too many requests are open between the nodes');
      const id = nextId++;
      const end = (ending: Ending) => {
        made.delete(id);
        clearTimeout(timer);
        signal?.removeEventListener('abort', onAbort);
        if ('fault' in ending) reject(new Fault(ending.code ?? 'upstream', ending.fault));
        else if ('unanswered' in ending) reject(new Unanswered(ending.unanswered, ending.code));
        else resolve(ending.value);
      };
      const cancel = (unanswered: string) => {
        post(to, { type: 'cancel', from, id });
        end({ unanswered });
      };
      const onAbort = () => cancel('the caller cancelled it');
      const timer =
        timeoutMs === undefined
          ? undefined
          : after(timeoutMs, () => cancel('the node that runs it did not answer in time'));
      signal?.addEventListener('abort', onAbort);
      made.set(id, { to, end });
      mailbox.send(to, { type: 'call', from, id, body }).catch((error: unknown) => {
        logger.warn({ cause: messageOf(error) }, 'cannot reach another node');
        end({ unanswered: UNDELIVERED, code: 'undelivered' });
      });
    });
  }

  return {
    call,
    tell: (to: string, body: Body): void => post(to, { type: 'tell', from, body }),
    /** Gives up every call to this node. */
    abandon(node: string | undefined, unanswered: string): void {
      for (const open of made.values()) if (open.to === node) open.end({ unanswered });
    },
    /** To be called several times within `silenceMsMax`. */
    async keepAlive(): Promise<void> {
      const open = new Map<string, number[]>();
      for (const [id, { to }] of made) (open.get(to) ?? open.set(to, []).get(to))?.push(id);
      for (const [to, ids] of open) post(to, { type: 'keep', from, ids });
      for (const [key, { heardAt }] of served) if (Date.now() - heardAt > silenceMsMax()) stopServing(key);
      // In case a wake-up was missed.
      mailbox.collect();
      await ledger.discardMail(Date.now() - silenceMsMax());
    },
    async close(): Promise<void> {
      for (const open of made.values()) open.end({ unanswered: 'the gateway is shutting down' });
      await atMost(CLOSE_MS_MAX, mailbox.close());
    },
  };
}

export type Peers<Body> = ReturnType<typeof createPeers<Body>>;
