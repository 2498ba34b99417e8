import { startProvider } from '../../support/oidc.mjs';
import { benchGateway, gatewayCalls } from '../contenders.mjs';
import { interleave, target } from '../measure.mjs';

export async function tokens({ defer, size }) {
  const idp = await startProvider();
  defer(idp.stop);
  const gateway = await benchGateway(defer);
  await gateway.reload({ ...gateway.config, oidc: { issuer: idp.issuer, agents: {} } });
  const token = await idp.token('alice', { audience: gateway.url });
  const contenders = {
    'direct read, static token': (await gatewayCalls(gateway)).read,
    'direct read, access token': (await gatewayCalls(gateway, { token })).read,
  };
  const timings = await interleave(contenders, { rounds: size(30, 2), calls: size(100, 50) });
  const [baseline, value] = Object.values(timings).map(({ p50 }) => p50);
  return {
    timings: [timings],
    targets: [target('direct read p50, access token / static token', { value, baseline, atMost: 1.1 })],
  };
}
