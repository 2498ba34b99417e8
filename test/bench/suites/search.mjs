import { ledgerIsPostgres } from '../../support/postgres.mjs';
import { benchGateway, gatewayCalls } from '../contenders.mjs';
import { interleave, target } from '../measure.mjs';
import { seedPastRequests } from '../seed.mjs';

const PAGE = 50;

export async function search({ defer, size }) {
  if (ledgerIsPostgres) return { targets: [], notes: ['The search suite runs on SQLite alone.'] };
  const past = size(1_000_000, 25_000);
  const gateway = await benchGateway(defer);
  await gatewayCalls(gateway);
  await gateway.kill('SIGTERM');
  seedPastRequests(gateway.ledger, past, ['requests', 'payloads'], 1000);
  await gateway.start();

  const [{ json }] = await gateway.sql(
    "select json from payloads where part = 'sent' and request_id = (select id from requests where seq = 100)",
  );
  const old = JSON.parse(json).args.id;
  const approver = gateway.approver();
  const finding = (query, count) => async () => {
    const { body, text } = await approver.get(`/v1/actions?limit=${PAGE}&${query}`);
    if (body.items?.length !== count) throw new Error(`Not ${count} for "${query}": ${text.slice(0, 300)}`);
  };
  const timings = await interleave(
    {
      'unfiltered list': finding('', PAGE),
      'search for one old argument': finding(`q=${old}`, 1),
      'search for a word in every request': finding('q=write', PAGE),
      'search for both': finding(`q=write+${old}`, 1),
      'search that finds nothing': finding('q=nowhere', 0),
    },
    { rounds: size(3, 1), calls: 15 },
  );
  const [[, list], ...searches] = Object.entries(timings);
  return {
    timings: [timings],
    targets: searches.map(([name, { p50 }]) =>
      target(`${name} p50 / unfiltered list`, { value: p50, baseline: list.p50, atMost: 5 }),
    ),
    notes: [`Search ran over ${past.toLocaleString('en')} requests.`],
  };
}
