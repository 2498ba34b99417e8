import type { Envelope, EventView, RequestView } from '../../core/views.js';
import { actionPath, get, getItems } from '../data/api.js';
import { useLoad } from '../data/hooks.js';
import { Icon } from '../parts/icon.js';
import { Await, Section } from '../parts/states.js';
import { Fields } from '../parts/values.js';
import { RequestCard } from '../request/card.js';
import { Receipts, Timeline } from '../request/record.js';
import { sessionHref } from '../data/route.js';

interface RequestDetails {
  request: RequestView;
  events: EventView[];
  receipts: Envelope[];
}

async function loadDetails(id: string): Promise<RequestDetails> {
  const path = actionPath(id);
  const [request, events, receipts] = await Promise.all([
    get<RequestView>(path),
    getItems<EventView>(`${path}/events`),
    getItems<Envelope>(`${path}/receipts`),
  ]);
  return { request, events, receipts };
}

function Identity({ request: { id, hash, policy_id, kind, temporal_url } }: { request: RequestView }) {
  return (
    <Section title="Identity">
      <div class="identity">
        <Fields fields={{ request: id, hash, policy: policy_id, kind }} />
      </div>
      {temporal_url !== null && /^https?:/.test(temporal_url) && (
        <a class="button" href={temporal_url} target="_blank" rel="noreferrer">
          Open its run in Temporal <Icon name="outward" />
        </a>
      )}
    </Section>
  );
}

export function RequestPage({ id }: { id: string }) {
  return (
    <Await loaded={useLoad(id, () => loadDetails(id))}>
      {({ request, events, receipts }) => (
        <div class="details">
          <h1 class="unseen">Request</h1>
          <RequestCard key={request.id} request={request} />
          <aside>
            {request.session !== null && (
              <a class="button" href={sessionHref(request.session)}>
                <Icon name="steps" /> See its session
              </a>
            )}
            <Timeline events={events} />
            <Receipts id={request.id} envelopes={receipts} />
            <Identity request={request} />
          </aside>
        </div>
      )}
    </Await>
  );
}
