import type { ComponentChildren } from 'preact';
import { isRated } from '../../core/request.js';
import type { RequestView } from '../../core/views.js';
import { count, Line } from '../parts/text.js';
import { moment, Relative, TimeLeft } from '../parts/time.js';
import { riskTone, type Tone } from './labels.js';

function Fact(props: { name: string; tone?: Tone; value: ComponentChildren; children?: ComponentChildren }) {
  return (
    <div class={props.tone ?? 'plain'}>
      <dt>{props.name}</dt>
      <dd>
        <strong>{props.value}</strong>
        {props.children}
      </dd>
    </div>
  );
}

function RiskFact({ request: { risk } }: { request: RequestView }) {
  if (!isRated(risk)) return <Fact name="Risk" value="Not rated" />;
  return (
    <Fact name="Risk" tone={riskTone(risk)} value={<Line text={`${risk.mode} · ${risk.score}`} />}>
      {risk.reasons.map((reason) => (
        <span>
          <Line text={reason} />
        </span>
      ))}
    </Fact>
  );
}

function UndoFact({ request: { undo, reversible, kind, executed, ended_at } }: { request: RequestView }) {
  const name = 'Way back';
  if (kind === 'read') return <Fact name={name} value="Only reads" />;
  if (ended_at !== null && executed === 'no') return <Fact name={name} value="Nothing to undo" />;
  if (undo?.state === 'undone') return <Fact name={name} value="Was undone" />;
  if (undo && undo.state !== 'available') return <Fact name={name} value="Too late to undo" />;
  if (!undo && !reversible) return <Fact name={name} tone="bad" value="Cannot be undone" />;
  return (
    <Fact name={name} tone="good" value={undo ? 'Can be undone' : 'Reversible'}>
      {undo?.until && <span>until {moment(undo.until)}</span>}
    </Fact>
  );
}

function WaitFact({ request: { needs, expires_at } }: { request: RequestView }) {
  return (
    <Fact name="Expires" value={<TimeLeft until={expires_at} />}>
      {needs && (
        <span>
          Needs {count(needs.quorum, 'approval')}
          {needs.roles.length > 0 && <Line text={` from ${needs.roles.join(' or ')}`} />}
          {needs.not_owner && ", not the agent's owner"}
          {needs.given > 0 && `; has ${needs.given}`}
          {needs.escalated && '. Escalated.'}
        </span>
      )}
    </Fact>
  );
}

function RanFact({ request: { executed, sent_at, status, kind } }: { request: RequestView }) {
  const ended = executed === 'unknown' && kind === 'read' ? 'It gave no result' : executed;
  const answer = status === 'executing' ? 'Running now' : ended;
  return (
    <Fact name="Did it run?" tone={answer === 'unknown' ? 'unsure' : 'plain'} value={answer}>
      {sent_at && executed !== 'no' && (
        <span>
          Sent <Relative at={sent_at} />
        </span>
      )}
    </Fact>
  );
}

/** The three things that an approver asks first. */
export function Facts({ request }: { request: RequestView }) {
  return (
    <dl class="facts">
      <RiskFact request={request} />
      <UndoFact request={request} />
      {request.status === 'pending' ? <WaitFact request={request} /> : <RanFact request={request} />}
    </dl>
  );
}
