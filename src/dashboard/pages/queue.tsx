import type { ComponentChildren } from 'preact';
import { isRated } from '../../core/request.js';
import type { RequestView } from '../../core/views.js';
import { actionPath, get } from '../data/api.js';
import { useKeys, useLoad } from '../data/hooks.js';
import { keptHere, useKept } from '../data/place.js';
import { listAll, type Queue, updateQueue } from '../data/queue.js';
import { cardOpen, openCard, requestHref } from '../data/route.js';
import { Icon } from '../parts/icon.js';
import { Await, Empty } from '../parts/states.js';
import { Line } from '../parts/text.js';
import { Relative, TimeLeft } from '../parts/time.js';
import { RequestCard } from '../request/card.js';
import { headlineOf } from '../../core/headline.js';
import { callerOf, needsSettling, RequestBadge, riskTone, ToolName } from '../request/labels.js';

interface QueueProps {
  title: string;
  list: () => Promise<RequestView[]>;
  waits: (request: RequestView) => boolean;
  empty: ComponentChildren;
}

function Row(props: { request: RequestView; waits: boolean; selected: boolean; onOpen: () => void }) {
  const { request } = props;
  const { status, risk, needs } = request;
  return (
    <li>
      <button
        type="button"
        id={`row-${request.id}`}
        class={`row ${props.waits ? riskTone(risk) : 'done plain'}`}
        aria-current={props.selected}
        onClick={props.onOpen}
      >
        <span class="row-summary">
          <Line text={headlineOf(request)} charsMax={300} />
        </span>
        <ToolName call={request} />
        <span class="row-meta">
          {props.waits && status === 'pending' ? (
            isRated(risk) && (
              <span class="row-risk">
                <Line text={risk.mode} />
              </span>
            )
          ) : (
            <RequestBadge request={request} />
          )}
          <span class="row-caller">
            <Line text={callerOf(request)} />
          </span>
          {status === 'pending' && needs && needs.quorum > 1 && (
            <span>
              {needs.given} of {needs.quorum}
            </span>
          )}
          {status === 'pending' || request.held ? (
            <TimeLeft until={request.expires_at} />
          ) : (
            <Relative at={request.created_at} />
          )}
        </span>
      </button>
    </li>
  );
}

/** Lists leave the result out, and a server's error is evidence. */
function SelectedCard({ request }: { request: RequestView }) {
  const { id, status, sent_at, ended_at, result } = request;
  const missing = result === null && sent_at !== null && ended_at !== null;
  const whole = useLoad(
    `${status} ${missing}`,
    async () => (missing ? get<RequestView>(actionPath(id)) : null),
    false,
  );
  const link = (
    <a href={requestHref(id)}>
      Timeline <Icon name="outward" />
    </a>
  );
  return <RequestCard request={{ ...request, result: result ?? whole.value?.result ?? null }} link={link} />;
}

/** Only the approver changes the selection. A request that ends keeps its row and its card until cleared. */
function QueuePage({ title, list, waits, empty }: QueueProps) {
  const [chosen, setChosen] = useKept<string | undefined>('chosen', undefined);
  const opened = cardOpen.use();
  const [cleared, setCleared] = useKept<ReadonlySet<string>>('cleared', new Set());
  const kept = (queue?: Queue) => queue?.requests.filter(({ id }) => !cleared.has(id)) ?? [];
  const last = keptHere<Queue>('queue');
  const loaded = useLoad<Queue>(title, async (previous = last.get()) => {
    const queue = await updateQueue(kept(previous), await list(), chosen ?? kept(previous)[0]?.id);
    last.set(queue);
    return queue;
  });
  const requests = kept(loaded.value);
  const selected = requests.find(({ id }) => id === chosen) ?? requests[0];
  const done = requests.filter((request) => !waits(request));

  function step(by: number): void {
    const next = selected && requests[requests.indexOf(selected) + by];
    if (!next) return;
    setChosen(next.id);
    document.getElementById(`row-${next.id}`)?.focus();
  }
  const clear = () => setCleared(new Set([...cleared, ...done.map(({ id }) => id)]));
  useKeys({ j: () => step(1), k: () => step(-1), c: clear });

  const view = () =>
    selected === undefined ? (
      empty
    ) : (
      <div class={opened ? 'queue opened' : 'queue'}>
        <section class="queue-list">
          <header>
            <h1>{title}</h1>
            {done.length > 0 && (
              <button type="button" class="link" aria-keyshortcuts="C" onClick={clear}>
                Clear {done.length} done
              </button>
            )}
          </header>
          <ul>
            {requests.map((request) => (
              <Row
                key={request.id}
                request={request}
                waits={waits(request)}
                selected={request === selected}
                onOpen={() => {
                  setChosen(request.id);
                  openCard();
                }}
              />
            ))}
          </ul>
          <p class="hints">
            <kbd>J</kbd> <kbd>K</kbd> next, previous <kbd>↓</kbd> scroll <kbd>C</kbd> clear done
          </p>
        </section>
        <div class="queue-card">
          <button type="button" class="link back" onClick={() => history.back()}>
            <Icon name="back" /> {title}
          </button>
          <SelectedCard key={`${selected.id} ${opened}`} request={selected} />
        </div>
      </div>
    );

  return <Await loaded={loaded}>{view}</Await>;
}

async function listInbox(): Promise<RequestView[]> {
  const [pending, approved] = await Promise.all([listAll('status=pending'), listAll('status=approved')]);
  return [...pending, ...approved.filter(({ held }) => held)];
}

export function InboxPage() {
  const empty = (
    <Empty icon="check" title="Nothing is waiting for you">
      When an agent's call needs a person, it appears here at once.
    </Empty>
  );
  return (
    <QueuePage
      title="To decide"
      list={listInbox}
      waits={({ status, held }) => status === 'pending' || held}
      empty={empty}
    />
  );
}

export function UnknownPage() {
  const empty = (
    <Empty icon="check" title="Every outcome is known">
      When the gateway cannot tell whether a write took effect, it waits here for evidence or for your word.
    </Empty>
  );
  return (
    <QueuePage title="To settle" list={() => listAll('unknown=true')} waits={needsSettling} empty={empty} />
  );
}
