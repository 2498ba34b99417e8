import type { ComponentChildren } from 'preact';
import { useState } from 'preact/hooks';
import type { RequestView } from '../../core/views.js';
import { actionPath, get } from '../data/api.js';
import { useKeys, useLoad } from '../data/hooks.js';
import { loadQueue, type Queue } from '../data/queue.js';
import { requestHref } from '../data/route.js';
import { Icon } from '../parts/icon.js';
import { Await, Empty } from '../parts/states.js';
import { Line } from '../parts/text.js';
import { Relative, TimeLeft } from '../parts/time.js';
import { RequestCard } from '../request/card.js';
import { callerOf, needsSettling, riskTone, StatusBadge, ToolName } from '../request/labels.js';

interface QueueProps {
  title: string;
  filter: string;
  waits: (request: RequestView) => boolean;
  empty: ComponentChildren;
}

function Row(props: { request: RequestView; waits: boolean; selected: boolean; onOpen: () => void }) {
  const { request } = props;
  const { status, risk } = request;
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
          <Line text={request.summary} charsMax={300} />
        </span>
        <ToolName call={request} />
        <span class="row-meta">
          {props.waits && status === 'pending' ? (
            <span class="row-risk">{risk && <Line text={risk.mode} />}</span>
          ) : (
            <StatusBadge status={status} />
          )}
          <span class="row-caller">
            <Line text={callerOf(request)} />
          </span>
          {status === 'pending' ? (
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
function QueuePage({ title, filter, waits, empty }: QueueProps) {
  const [chosen, setChosen] = useState<string>();
  const [opened, setOpened] = useState(false);
  const [cleared, setCleared] = useState<ReadonlySet<string>>(new Set());
  const kept = (queue?: Queue) => queue?.requests.filter(({ id }) => !cleared.has(id)) ?? [];
  const loaded = useLoad<Queue>(filter, (previous) =>
    loadQueue(filter, kept(previous), chosen ?? kept(previous)[0]?.id),
  );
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

  const view = ({ partial }: Queue) =>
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
                  setOpened(true);
                }}
              />
            ))}
          </ul>
          {partial && <p class="muted">Older ones are not shown yet. They appear as these are dealt with.</p>}
          <p class="hints">
            <kbd>J</kbd> <kbd>K</kbd> next and previous <kbd>C</kbd> clear done
          </p>
        </section>
        <div class="queue-card">
          <button type="button" class="link back" onClick={() => setOpened(false)}>
            <Icon name="back" /> {title}
          </button>
          <SelectedCard key={`${selected.id} ${opened}`} request={selected} />
        </div>
      </div>
    );

  return <Await loaded={loaded}>{view}</Await>;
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
      filter="status=pending"
      waits={({ status }) => status === 'pending'}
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
  return <QueuePage title="To settle" filter="unknown=true" waits={needsSettling} empty={empty} />;
}
