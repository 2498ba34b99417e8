import { benchGateway, gatewayCalls, peerRead } from '../contenders.mjs';
import { interleave, target } from '../measure.mjs';

export async function reads({ defer, size }) {
  const { read, duplicate } = await gatewayCalls(await benchGateway(defer));
  const contenders = {
    'read, mcp-proxy': await peerRead(defer, 'mcp-proxy'),
    'read, supergateway': await peerRead(defer, 'supergateway'),
    'read, reads: direct': read,
    'duplicate from the ledger': duplicate,
  };
  const timings = await interleave(contenders, { rounds: size(8, 2), calls: size(250, 50) });
  const [mcpProxy, supergateway, direct, stored] = Object.values(timings).map(({ p50 }) => p50);
  return {
    timings: [timings],
    targets: [
      target('direct read p50 / the faster plain proxy', {
        value: direct,
        baseline: Math.min(mcpProxy, supergateway),
        atMost: 1,
      }),
      target('duplicate p50 / direct read', { value: stored, baseline: direct, atMost: 1 }),
    ],
  };
}
