import { useState } from 'preact/hooks';
import type { StandingView } from '../../core/standing.js';
import { getItems, send } from '../data/api.js';
import { useLoad, useNow } from '../data/hooks.js';
import { ask } from '../parts/question.js';
import { Await, Empty } from '../parts/states.js';
import { count, Line } from '../parts/text.js';
import { Relative } from '../parts/time.js';

const STATES = { active: 'Active', used_up: 'Used up', expired: 'Expired', revoked: 'Revoked' };

const titleOf = ({ tool, server, agent, user }: StandingView): string =>
  `${tool} on ${server}, by ${agent}${user === undefined ? '' : ` for ${user}`}`;

const askToRevoke = (standing: StandingView): void =>
  ask({
    title: 'Revoke this standing approval',
    subject: titleOf(standing),
    consequence:
      'Such calls wait for a person again. Those that it approved and that have not been sent are not sent.',
    verb: 'Revoke',
    tone: 'danger',
    act: () => send('DELETE', `v1/standing/${encodeURIComponent(standing.id)}`),
  });

function Row({ standing }: { standing: StandingView }) {
  const { by, used, uses, session, expires_at } = standing;
  const isOver = Date.parse(expires_at) <= useNow();
  const state = standing.state === 'active' && isOver ? 'expired' : standing.state;
  return (
    <li class="grant">
      <div>
        <p>
          <b>
            <Line text={titleOf(standing)} />
          </b>{' '}
          <span class={state === 'active' ? 'badge good' : 'badge plain'}>{STATES[state]}</span>
        </p>
        <code>
          <Line
            text={standing.if === undefined ? 'with any arguments' : `if ${standing.if}`}
            charsMax={4100}
          />
        </code>
        <p class="muted">
          Given by <Line text={by} />
          {session !== undefined && <Line text={` for the session ${session}`} />}, used{' '}
          {uses === null ? count(used, 'time') : `${used} of ${count(uses, 'time')}`}
          {state === 'active' && [', expires ', <Relative at={expires_at} />]}
        </p>
      </div>
      {state === 'active' && (
        <button type="button" class="button" onClick={() => askToRevoke(standing)}>
          Revoke
        </button>
      )}
    </li>
  );
}

/** One that ends while the page is open keeps its place. */
function List({ all }: { all: StandingView[] }) {
  const [hidden, setHidden] = useState(() =>
    all.filter(({ state }) => state !== 'active').map(({ id }) => id),
  );
  const shown = all.filter(({ id }) => !hidden.includes(id)).toReversed();
  return (
    <>
      {shown.length === 0 ? (
        <Empty icon="check" title="No standing approval is active">
          To be asked less, choose “Calls like this” on a waiting call.
        </Empty>
      ) : (
        <ul class="card grants">
          {shown.map((standing) => (
            <Row key={standing.id} standing={standing} />
          ))}
        </ul>
      )}
      {hidden.length > 0 && (
        <button type="button" class="button" onClick={() => setHidden([])}>
          Show {count(hidden.length, 'ended approval')}
        </button>
      )}
    </>
  );
}

export function StandingApprovals() {
  const loaded = useLoad('standing', () => getItems<StandingView>('v1/standing?all=true'));
  return (
    <>
      <h2>Standing approvals</h2>
      <Await loaded={loaded}>{(all) => <List all={all} />}</Await>
    </>
  );
}
