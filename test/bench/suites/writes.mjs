import { benchGateway, directCall, emptyWorkflow, gatewayCalls } from '../contenders.mjs';
import { interleave, target } from '../measure.mjs';

export async function writes({ defer, size }) {
  const contenders = {
    'direct call': await directCall(defer),
    'empty workflow': await emptyWorkflow(defer),
    'allowed write': (await gatewayCalls(await benchGateway(defer))).write,
  };
  const alone = { rounds: size(10, 2), calls: size(100, 15) };
  const one = await interleave(contenders, alone);
  const many = await interleave(contenders, { rounds: size(5, 1), calls: size(320, 48), callers: 16 });
  // Last, so that its server takes no part in the figures above.
  const { untimed, write } = await interleave(
    { untimed: await emptyWorkflow(defer, { timed: false }), write: contenders['allowed write'] },
    alone,
  );
  return {
    timings: [one, many],
    notes: [
      `Against an empty workflow whose code has no time limit, like the gateway's, a write's p50 is ${(write.p50 / untimed.p50).toFixed(2)}x (${write.p50.toFixed(1)} / ${untimed.p50.toFixed(1)} ms).`,
    ],
    targets: [
      target('allowed write p50 / empty workflow', {
        value: one['allowed write'].p50,
        baseline: one['empty workflow'].p50,
        atMost: 1.6,
      }),
      target('writes a second, 16 callers / empty workflows', {
        value: many['allowed write'].perSecond,
        baseline: many['empty workflow'].perSecond,
        unit: '/s',
        atLeast: 0.6,
      }),
    ],
  };
}
