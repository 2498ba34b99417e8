import type { ComponentChildren } from 'preact';
import { provesPerson } from '../../core/request.js';
import type { RequestView } from '../../core/views.js';
import { requestHref } from '../data/route.js';
import { ScrollNote } from '../parts/scroll-note.js';
import { Section } from '../parts/states.js';
import { Line } from '../parts/text.js';
import { Relative, withLocalTimes } from '../parts/time.js';
import { Fields } from '../parts/values.js';
import { Actions } from './actions.js';
import { Diff } from './diff.js';
import { Facts } from './facts.js';
import { callerOf, CHANNEL_LABELS, StatusBadge, ToolName } from './labels.js';
import { Evidence, Result } from './outcome.js';

const REQUEST_ID = /(?<=request )([\da-f]{8}(?:-[\da-f]{4}){3}-[\da-f]{12})/;
const ORIGINS = { repeat: 'This repeats', undo: 'This undoes', purge: 'This cleans up after' };

function Notices({ request }: { request: RequestView }) {
  const { origin, reason, notice_error, decision, sent_at } = request;
  return (
    <>
      {origin.type !== 'call' && (
        <p class="notice busy">
          {ORIGINS[origin.type]} <a href={requestHref(origin.of)}>an earlier request</a>
          {request.asked_by && request.status !== 'withdrawn' && `, asked for by ${request.asked_by}`}.
        </p>
      )}
      {reason !== null && (
        <p class="notice plain">
          <b>Why</b>{' '}
          {withLocalTimes(reason)
            .split(REQUEST_ID)
            .map((piece, index) =>
              index % 2 ? <a href={requestHref(piece)}>{piece}</a> : <Line text={piece} />,
            )}
        </p>
      )}
      {request.needs?.uncounted.map((why) => (
        <p class="notice warn">
          <b>An approval does not count</b> <Line text={why} />
        </p>
      ))}
      {decision === 'deny' && sent_at !== null && (
        <p class="notice warn">Policy would deny this. It was sent because the gateway only observes.</p>
      )}
      {notice_error !== null && (
        <p class="notice warn">
          <b>The Slack post failed</b> <Line text={notice_error} />
        </p>
      )}
    </>
  );
}

function Votes({ votes }: { votes: RequestView['approvals'] }) {
  return (
    <Section title="Votes">
      <ul class="entries">
        {votes.map(({ by, vote, channel, at, comment, permit, standing }) => (
          <li>
            <span>
              <b>
                <Line text={by} />
              </b>{' '}
              {vote === 'approve' ? 'approved' : 'rejected'}{' '}
              {standing !== undefined
                ? 'ahead, with a standing approval'
                : permit === undefined
                  ? `through ${CHANNEL_LABELS[channel]}`
                  : 'ahead, with a permit'}{' '}
              {!provesPerson(channel) && <span class="badge warn">Not proof of a person</span>}
              {comment && (
                <q>
                  <Line text={comment} />
                </q>
              )}
            </span>
            <Relative at={at} />
          </li>
        ))}
      </ul>
    </Section>
  );
}

function Earlier({ attempts }: { attempts: RequestView['earlier'] }) {
  return (
    <Section title="Earlier on this target">
      <ul class="entries">
        {attempts.map(({ id, status, tool, agent, reason, created_at }) => (
          <li key={id}>
            <StatusBadge status={status} />
            <span>
              <a href={requestHref(id)}>
                <Line text={tool} />
              </a>{' '}
              by <Line text={agent} />
              {reason !== null && (
                <q>
                  <Line text={withLocalTimes(reason)} />
                </q>
              )}
            </span>
            <Relative at={created_at} />
          </li>
        ))}
      </ul>
    </Section>
  );
}

/** Give it the request's id as its key, so that nothing opened or armed carries over to another request. */
export function RequestCard({ request, link }: { request: RequestView; link?: ComponentChildren }) {
  const { args, diff, outbound, context } = request;
  return (
    <article class="card request" aria-labelledby="summary">
      <div class="request-body">
        <header>
          <p class="byline">
            <b>
              <Line text={callerOf(request)} />
            </b>
            calls <ToolName call={request} /> in
            <b>
              <Line text={request.env} />
            </b>
            {link}
          </p>
          <h2 id="summary">
            <Line text={request.summary} charsMax={400} />
          </h2>
        </header>
        <Facts request={request} />
        <Notices request={request} />
        {request.evidence && <Evidence evidence={request.evidence} />}
        {diff && <Diff {...diff} />}
        <Section title="Exact arguments">
          {args ? <Fields fields={args} diff={diff} /> : <p class="muted">Erased by retention.</p>}
        </Section>
        {outbound && (
          <Section title="What the gateway sends in its place">
            <p>
              <ToolName call={outbound} />
            </p>
            <Fields fields={outbound.args} diff={diff} />
          </Section>
        )}
        {Object.keys(context).length > 0 && (
          <Section title="Looked up by the gateway">
            <Fields fields={context} diff={diff} />
          </Section>
        )}
        {request.earlier.length > 0 && <Earlier attempts={request.earlier} />}
        {request.approvals.length > 0 && <Votes votes={request.approvals} />}
        {request.result && <Result result={request.result} />}
        <ScrollNote />
      </div>
      <Actions request={request} />
    </article>
  );
}
