import type { ComponentChildren } from 'preact';
import { formatDuration } from '../../core/duration.js';
import type { EndedStatus } from '../../core/request.js';
import type { Overview } from '../../core/views.js';
import { get } from '../data/api.js';
import { useLoad } from '../data/hooks.js';
import { useKept } from '../data/place.js';
import { Chart, type Column, sum } from '../parts/chart.js';
import { Await } from '../parts/states.js';
import { Relative } from '../parts/time.js';
import type { Tone } from '../request/labels.js';

const OUTCOMES: { name: string; tone: Tone; statuses: EndedStatus[] }[] = [
  { name: 'Succeeded', tone: 'good', statuses: ['succeeded'] },
  { name: 'Denied or rejected', tone: 'warn', statuses: ['denied', 'rejected'] },
  { name: 'Expired, stale or withdrawn', tone: 'plain', statuses: ['expired', 'stale', 'withdrawn'] },
  { name: 'Failed', tone: 'bad', statuses: ['failed'] },
  { name: 'No reply', tone: 'unsure', statuses: ['ambiguous'] },
];

type Hours = Overview['hours'];

const ended = (hours: Hours, statuses: EndedStatus[]): number =>
  sum(hours.flatMap(({ outcomes }) => statuses.map((status) => outcomes[status] ?? 0)));

const duplicatesIn = (hours: Hours): number => sum(hours.map(({ duplicates }) => duplicates));

/** An hour a column for a day, and six for a week. */
function overTime(hours: Hours, valuesOf: (hours: Hours) => number[]): Column[] {
  const each = hours.length > 48 ? 6 : 1;
  return hours
    .filter((_hour, index) => index % each === 0)
    .map(({ start }, index) => {
      const at = new Date(start);
      const tick = at.toLocaleString(undefined, each === 1 ? { hour: 'numeric' } : { weekday: 'short' });
      return {
        label: at.toLocaleString(undefined, { weekday: 'short', hour: 'numeric', minute: '2-digit' }),
        tick: index % 4 === 3 ? tick : undefined,
        values: valuesOf(hours.slice(index * each, (index + 1) * each)),
      };
    });
}

function decisionColumns(buckets: Overview['time_to_decision']): Column[] {
  return buckets.map(({ under_ms, count }, index) => {
    const label =
      under_ms === null
        ? `≥ ${formatDuration(buckets[index - 1]?.under_ms ?? 0)}`
        : `< ${formatDuration(under_ms)}`;
    return { label, tick: label, values: [count] };
  });
}

function Figure(props: { name: string; value: number; href?: string; children: ComponentChildren }) {
  const Tag = props.href ? 'a' : 'div';
  return (
    <Tag class="card figure" href={props.href}>
      <span>{props.name}</span>
      <strong>{props.value.toLocaleString('en')}</strong>
      <span class="muted">{props.children}</span>
    </Tag>
  );
}

function Charts({ overview }: { overview: Overview }) {
  const { hours, oldest_pending_at } = overview;
  const outcomesOf = (some: Hours) => OUTCOMES.map(({ statuses }) => ended(some, statuses));
  return (
    <>
      <div class="figures">
        <Figure name="Waiting now" value={overview.pending} href="#/">
          {oldest_pending_at === null
            ? 'The inbox is clear'
            : ['The oldest came ', <Relative at={oldest_pending_at} />]}
        </Figure>
        <Figure name="Unknown now" value={overview.unknown} href="#/unknown">
          Writes that may have run
        </Figure>
        <Figure name="Ended" value={sum(outcomesOf(hours))} href="#/history">
          {ended(hours, ['succeeded']).toLocaleString('en')} succeeded
        </Figure>
        <Figure name="Duplicates prevented" value={duplicatesIn(hours)}>
          Answered without sending again
        </Figure>
      </div>
      <Chart
        title="Outcomes"
        series={OUTCOMES}
        columns={overTime(hours, outcomesOf)}
        empty="No request ended in this period."
      />
      <div class="pair">
        <Chart
          title="Time to decision"
          series={[{ name: 'Decisions', tone: 'busy' }]}
          columns={decisionColumns(overview.time_to_decision)}
          empty="Nobody voted in this period."
        />
        <Chart
          title="Duplicates prevented"
          series={[{ name: 'Duplicates', tone: 'good' }]}
          columns={overTime(hours, (some) => [duplicatesIn(some)])}
          empty="No agent repeated a call in this period."
        />
      </div>
    </>
  );
}

export function OverviewPage() {
  const [hours, setHours] = useKept('period', '24');
  const loaded = useLoad(hours, () => get<Overview>(`v1/overview?hours=${hours}`));
  return (
    <div class="page">
      <header>
        <h1>Overview</h1>
        <select aria-label="Period" value={hours} onChange={(event) => setHours(event.currentTarget.value)}>
          <option value="24">Last 24 hours</option>
          <option value="168">Last 7 days</option>
        </select>
      </header>
      <Await loaded={loaded}>{(overview) => <Charts overview={overview} />}</Await>
    </div>
  );
}
