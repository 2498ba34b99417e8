import { ledgerIsPostgres, postgresBin, startPostgres } from '../../support/postgres.mjs';
import { benchGateway, gatewayCalls } from '../contenders.mjs';
import { interleave, target } from '../measure.mjs';

export async function postgres({ defer, size }) {
  if (ledgerIsPostgres || !postgresBin)
    return {
      targets: [],
      notes: ['The postgres suite needs PostgreSQL installed, and SQLite as the default.'],
    };
  const server = await startPostgres();
  defer(server.stop);
  const writeTo = async (ledger) => (await gatewayCalls(await benchGateway(defer, {}, { ledger }))).write;
  const many = await interleave(
    {
      'write on SQLite': await writeTo(),
      'write on PostgreSQL': await writeTo(await server.createDatabase()),
    },
    { rounds: size(5, 2), calls: size(320, 64), callers: 16 },
  );
  const [baseline, value] = Object.values(many).map(({ perSecond }) => perSecond);
  return {
    timings: [many],
    targets: [
      target("one agent's writes a second, 16 callers, PostgreSQL / SQLite", {
        value,
        baseline,
        unit: '/s',
        atLeast: 0.7,
      }),
    ],
  };
}
