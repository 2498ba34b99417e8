// From one card: decide the waiting calls that are like it, or allow such calls for a time.
import { useEffect, useLayoutEffect, useRef, useState } from 'preact/hooks';
import { formatDuration } from '../../core/duration.js';
import type { StandingOffer, StandingTerms, VoteOutcome, WaitingCall } from '../../core/standing.js';
import type { RequestView } from '../../core/views.js';
import { read, send } from '../data/api.js';
import { useLoad, useTask } from '../data/hooks.js';
import { createStore } from '../data/store.js';
import { Problem } from '../parts/states.js';
import { count, Line } from '../parts/text.js';

const HOUR_MS = 3_600_000;
const LENGTHS_MS = [HOUR_MS / 6, HOUR_MS, 4 * HOUR_MS, 8 * HOUR_MS];
const TYPING_MS = 250;
const VOTES_MAX = 500;

interface Subject {
  request: RequestView;
  offer: StandingOffer;
}

// It outlives its card, which a live update may replace while someone types.
const opened = createStore<Subject | undefined>(undefined);

export function SimilarButton({ request }: { request: RequestView }) {
  const offer = request.standing_offer;
  return (
    offer && (
      <button type="button" class="button" onClick={() => opened.set({ request, offer })}>
        Calls like this…
      </button>
    )
  );
}

/** Nothing while the terms are being typed, so that no button acts on a list that is not theirs. */
function useWaiting(terms: StandingTerms) {
  const key = JSON.stringify(terms);
  const [settled, setSettled] = useState(key);
  useEffect(() => {
    const timer = setTimeout(() => setSettled(key), TYPING_MS);
    return () => clearTimeout(timer);
  }, [key]);
  const loaded = useLoad(settled, () => read<{ items: WaitingCall[] }>('v1/standing/preview', terms));
  return settled === key ? { calls: loaded.value?.items, error: loaded.error } : {};
}

async function voteOnAll(vote: 'approve' | 'reject', calls: WaitingCall[]): Promise<void> {
  const failed: VoteOutcome[] = [];
  for (let at = 0; at < calls.length; at += VOTES_MAX) {
    const items = calls.slice(at, at + VOTES_MAX).map(({ id, hash }) => ({ id, hash }));
    const answer = await send<{ items: VoteOutcome[] }>('POST', 'v1/votes', { vote, items });
    failed.push(...answer.items.filter(({ ok }) => !ok));
  }
  if (failed[0])
    throw new Error(
      `${failed.length} of ${count(calls.length, 'vote')} did not count. ${failed[0].message ?? ''}`,
    );
}

/** Only calls that were listed when the terms were chosen are ticked, so a newcomer is never voted on unseen. */
function Waiting({ calls, act }: { calls: WaitingCall[]; act: (work: () => Promise<unknown>) => void }) {
  const [ticked, setTicked] = useState(() => calls.map(({ id }) => id));
  const chosen = calls.filter(({ id }) => ticked.includes(id));
  const toggle = (id: string) =>
    setTicked(ticked.includes(id) ? ticked.filter((each) => each !== id) : [...ticked, id]);
  return (
    <>
      <h3>{count(calls.length, 'waiting call')} like this</h3>
      <ul>
        {calls.map(({ id, summary }) => (
          <li key={id}>
            <label class="choice">
              <input type="checkbox" checked={ticked.includes(id)} onChange={() => toggle(id)} />
              <Line text={summary} charsMax={300} />
            </label>
          </li>
        ))}
      </ul>
      <div class="buttons">
        {(['reject', 'approve'] as const).map((vote) => (
          <button
            type="button"
            class="button"
            disabled={chosen.length === 0}
            onClick={() => act(() => voteOnAll(vote, chosen))}
          >
            {vote === 'approve' ? 'Approve' : 'Reject'} {chosen.length}
          </button>
        ))}
      </div>
    </>
  );
}

function Dialog({ request, offer: { choices, longest_ms } }: Subject) {
  const dialog = useRef<HTMLDialogElement>(null);
  const [choice, setChoice] = useState(choices[0]);
  const [condition, setCondition] = useState(choice?.if ?? '');
  const [lengthMs, setLengthMs] = useState(Math.min(HOUR_MS, longest_ms));
  const [uses, setUses] = useState('');
  const task = useTask();
  const close = () => dialog.current?.close();
  const act = (work: () => Promise<unknown>) => task.run(() => work().then(close));
  useLayoutEffect(() => {
    dialog.current?.showModal();
    return () => opened.set(undefined);
  }, []);

  const { id, hash, agent, user, server, tool } = request;
  const terms = {
    agent,
    user: user ?? undefined,
    server,
    tool,
    if: condition.trim() || undefined,
    session: choice?.session,
  };
  const offered = choices.find((each) => each.if === terms.if && each.session === terms.session);
  const { calls, error } = useWaiting(terms);

  function allow(event: Event): void {
    event.preventDefault();
    const order = {
      ...terms,
      expires: `${lengthMs}ms`,
      uses: uses ? Number(uses) : undefined,
      request: { id, hash },
    };
    if (calls) act(() => send('POST', 'v1/standing', order));
  }

  return (
    <dialog ref={dialog} class="similar" aria-labelledby="similar" onClose={() => opened.set(undefined)}>
      <form onSubmit={allow}>
        <h2 id="similar" tabIndex={-1} autofocus>
          Calls like this
        </h2>
        <fieldset>
          <legend class="muted">
            <Line text={`${tool} on ${server}, by ${agent}${user === null ? '' : ` for ${user}`}`} />
          </legend>
          {choices.map((each) => (
            <label class="choice">
              <input
                type="radio"
                name="choice"
                checked={each === offered}
                onChange={() => {
                  setChoice(each);
                  setCondition(each.if ?? '');
                }}
              />
              <Line text={each.label} />
            </label>
          ))}
          {!offered && (
            <label class="choice">
              <input type="radio" name="choice" checked />
              With the condition below
              {terms.session !== undefined && ', in this session'}
            </label>
          )}
        </fieldset>
        <label>
          Condition
          <textarea
            rows={2}
            spellcheck={false}
            placeholder="None: any arguments"
            value={condition}
            onInput={(event) => setCondition(event.currentTarget.value)}
          />
        </label>
        <section class="waiting">
          {calls ? (
            <Waiting key={JSON.stringify(terms)} calls={calls} act={act} />
          ) : (
            <Problem error={error} />
          )}
        </section>
        <div class="limits">
          <label>
            Allow for
            <select value={lengthMs} onChange={(event) => setLengthMs(Number(event.currentTarget.value))}>
              {[...LENGTHS_MS.filter((ms) => ms < longest_ms), longest_ms].map((ms) => (
                <option value={ms}>{formatDuration(ms)}</option>
              ))}
            </select>
          </label>
          <label>
            At most this many calls
            <input
              type="number"
              min={1}
              placeholder="Any number"
              value={uses}
              onInput={(event) => setUses(event.currentTarget.value)}
            />
          </label>
        </div>
        <p class="muted small">
          Allowing approves this call, all that are listed, ticked or not, and new ones like them. You can
          revoke it under Authority.
        </p>
        <Problem error={task.error} />
        <div class="buttons">
          <button type="button" class="button" onClick={close}>
            Cancel
          </button>
          <button type="submit" class="button primary" aria-disabled={!calls || task.busy}>
            Allow for {formatDuration(lengthMs)}
          </button>
        </div>
      </form>
    </dialog>
  );
}

export function SimilarHost() {
  const subject = opened.use();
  return subject ? <Dialog key={subject.request.id} {...subject} /> : null;
}
