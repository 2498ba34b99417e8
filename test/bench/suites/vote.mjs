import { benchGateway, emptyWorkflow, pendingWrite } from '../contenders.mjs';
import { interleave, target } from '../measure.mjs';

export async function vote({ defer, size }) {
  const gateway = await benchGateway(defer);
  const [agent, approver] = [gateway.agent(), gateway.approver()];

  async function fromVoteToUpstream() {
    const { id } = await pendingWrite(gateway);
    const votedNs = process.hrtime.bigint();
    await approver.approve(id);
    const { body } = await agent.get(`/v1/actions/${id}?wait=30`);
    const { arrivedNs } = JSON.parse(body.result.content[0].text);
    return Number(BigInt(arrivedNs) - votedNs) / 1e6;
  }

  const contenders = {
    'empty workflow': await emptyWorkflow(defer),
    'vote to upstream call': fromVoteToUpstream,
  };
  const timings = await interleave(contenders, { rounds: size(5, 1), calls: size(30, 10) });
  const [floor, voted] = Object.values(timings);
  return {
    timings: [{ ...timings, 'vote to upstream call': { ...voted, perSecond: undefined } }],
    targets: [
      target('vote to upstream call p50 / empty workflow', {
        value: voted.p50,
        baseline: floor.p50,
        atMost: 10,
      }),
    ],
  };
}
