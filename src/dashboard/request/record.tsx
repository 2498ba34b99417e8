import type { ReceiptPredicate } from '../../core/receipt.js';
import type { Envelope, EventView } from '../../core/views.js';
import { actionPath } from '../data/api.js';
import { DownloadButton } from '../parts/download.js';
import { Section } from '../parts/states.js';
import { Line, useFirst } from '../parts/text.js';
import { moment, withLocalTimes } from '../parts/time.js';
import { Fields, Value } from '../parts/values.js';
import { StatusBadge } from './labels.js';

const EVENTS_FIRST = 30;

const EVENT_LABELS: Record<string, string> = {
  'request.created': 'Received',
  'decision.made': 'Judged',
  'request.pending': 'Asked for approval',
  'request.duplicate': 'Duplicate caught',
  'request.paused': 'Held by the pause',
  'request.ambiguous': 'No reply came',
  'approval.granted': 'Vote to approve',
  'approval.lapsed': 'A standing approval ended, and its vote with it',
  'approval.denied': 'Vote to reject',
  'notice.failed': 'Slack post failed',
  'proxy.forwarding': 'Claimed and sent',
};

const labelOf = (type: string): string =>
  EVENT_LABELS[type] ?? type.replace(/^request\./, '').replace(/[._]/g, ' ');

const localized = (data: EventView['data']) =>
  Object.fromEntries(
    Object.entries(data).map(([name, value]) => [
      name,
      typeof value === 'string' ? withLocalTimes(value) : value,
    ]),
  );

export function Timeline({ events }: { events: EventView[] }) {
  const [shown, more] = useFirst(events, EVENTS_FIRST, 'later event');
  return (
    <Section title="Timeline">
      <ol class="timeline">
        {shown.map(({ at, type, data }) => (
          <li>
            <details>
              <summary>
                <b>{labelOf(type)}</b>
                <time dateTime={at}>{moment(at)}</time>
              </summary>
              <Fields fields={{ type, ...localized(data) }} />
            </details>
          </li>
        ))}
      </ol>
      {more}
    </Section>
  );
}

function Receipt({ envelope }: { envelope: Envelope }) {
  const bytes = Uint8Array.from(atob(envelope.payload), (character) => character.charCodeAt(0));
  const statement = JSON.parse(new TextDecoder().decode(bytes)) as { predicate: ReceiptPredicate };
  const { log_index, status, supersedes } = statement.predicate;
  return (
    <li class="receipt">
      <p>
        <b>No. {log_index}</b> <StatusBadge status={status} />
      </p>
      {supersedes !== undefined && <p class="muted">Supersedes no. {supersedes}</p>}
      <details>
        <summary>What was signed</summary>
        <Fields fields={{ key: envelope.signatures[0]?.keyid ?? null }} />
        <Value value={statement} />
      </details>
    </li>
  );
}

export function Receipts({ id, envelopes }: { id: string; envelopes: Envelope[] }) {
  return (
    <Section title="Receipts">
      {envelopes.length === 0 ? (
        <p class="muted">One is signed when the request ends.</p>
      ) : (
        <>
          <ul>
            {envelopes.map((envelope) => (
              <Receipt envelope={envelope} />
            ))}
          </ul>
          <DownloadButton path={`${actionPath(id)}/proof`} name={`receipt-${id}.jsonl`} label="Download" />
          <p class="muted">
            The file holds the receipts, their proofs and the arguments. This page does not check signatures.
            To verify them:
          </p>
          <code class="command">countersign keys export --out keys</code>
          <code class="command">
            countersign receipts verify <Line text={`receipt-${id}.jsonl`} /> --key keys
          </code>
        </>
      )}
    </Section>
  );
}
