import { statSync } from 'node:fs';
import { ledgerIsPostgres } from '../../support/postgres.mjs';
import { benchGateway, gatewayCalls, pendingWrite } from '../contenders.mjs';
import { drive, interleave, target } from '../measure.mjs';
import { seedPastRequests } from '../seed.mjs';

const PAGE = 50;
const QUERIES = { inbox: 'status=pending', history: '', 'history by tool': 'tool=write&status=succeeded' };

async function gatewayWith(defer, { past, pending }) {
  const gateway = await benchGateway(defer);
  await gatewayCalls(gateway);
  await gateway.kill('SIGTERM');
  seedPastRequests(gateway.ledger, past);
  await gateway.start();
  await drive(() => pendingWrite(gateway), { calls: pending, callers: 16 });
  return gateway;
}

const firstPage = (gateway, query) => {
  const approver = gateway.approver();
  return async () => {
    const { body, text } = await approver.get(`/v1/actions?limit=${PAGE}&${query}`);
    if (body.items?.length !== PAGE) throw new Error(`Not a full page for "${query}": ${text.slice(0, 300)}`);
  };
};

export async function ledger({ defer, size }) {
  if (ledgerIsPostgres) return { targets: [], notes: ['The ledger suite runs on SQLite alone.'] };
  const [past, pending] = [size(1_000_000, 10_000), size(5000, 100)];
  const large = await gatewayWith(defer, { past, pending });
  // Equal pages on both sides: a page of nothing would be quick for another reason.
  const small = await gatewayWith(defer, { past: PAGE, pending: PAGE });

  async function compare(name, contenderFor, atMost, turns) {
    const timings = await interleave(
      {
        [`${name}, new ledger`]: await contenderFor(small),
        [`${name}, large ledger`]: await contenderFor(large),
      },
      turns,
    );
    const [baseline, value] = Object.values(timings).map(({ p50 }) => p50);
    return { timings, target: target(`${name} p50, large ledger / new ledger`, { value, baseline, atMost }) };
  }

  const write = async (gateway) => (await gatewayCalls(gateway)).write;
  // Filling the large ledger has warmed its gateway, so the other gets a start too.
  await drive(await write(small), { calls: size(500, 20), callers: 16 });
  const results = [await compare('write', write, 1.25, { rounds: size(6, 2), calls: size(100, 30) })];
  for (const [name, query] of Object.entries(QUERIES)) {
    results.push(
      await compare(name, (gateway) => firstPage(gateway, query), 2, { rounds: size(4, 1), calls: 50 }),
    );
  }
  const megabytes = Math.round(statSync(large.ledger).size / 2 ** 20);
  return {
    timings: results.map(({ timings }) => timings),
    targets: results.map((result) => result.target),
    notes: [
      `The large ledger held ${past.toLocaleString('en')} past requests and ${pending.toLocaleString('en')} pending, in ${megabytes} MB.`,
    ],
  };
}
