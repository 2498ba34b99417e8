import { benchGateway, fastRead, gatewayCalls, peerRead } from '../contenders.mjs';
import { interleave, target } from '../measure.mjs';

export async function reads({ defer, size }) {
  const gateway = await benchGateway(defer);
  const { read, duplicate } = await gatewayCalls(gateway);
  const contenders = {
    'read, mcp-proxy': await peerRead(defer, 'mcp-proxy'),
    'read, supergateway': await peerRead(defer, 'supergateway'),
    'read, reads: direct': read,
    'read, reads: fast': await fastRead(gateway),
    'duplicate from the ledger': duplicate,
  };
  const timings = await interleave(contenders, { rounds: size(8, 2), calls: size(250, 50) });
  const [mcpProxy, supergateway, direct, fast, stored] = Object.values(timings).map(({ p50 }) => p50);
  const baseline = Math.min(mcpProxy, supergateway);
  return {
    timings: [timings],
    targets: [
      target('fast read p50 / the faster plain proxy', { value: fast, baseline, atMost: 1 }),
      target('direct read p50 / the faster plain proxy', { value: direct, baseline, atMost: 1.5 }),
      target('duplicate p50 / direct read', { value: stored, baseline: direct, atMost: 1 }),
    ],
  };
}
