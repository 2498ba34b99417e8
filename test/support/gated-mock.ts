import { afterAll, beforeAll } from '@jest/globals';
import { type Gateway, startGateway } from './gateway.js';
import { type Mock, startMock } from './mock-upstream.js';

/** An entry for `agents` or `approvers`. */
export const member = (name: string, more: object = {}) => ({
  name,
  token: `token-of-${name}-0123456789abcdef`,
  ...more,
});

/** One gateway for a test file, in front of a mock named `pay`. Its fields are set before the first test. */
export function gatedMock(config: object | ((mock: Mock) => object)) {
  const rig = {
    gateway: undefined as Gateway,
    mock: undefined as Mock,
    /** How many effects the upstream has had from calls with this `note`. */
    effects: (note: string) => rig.mock.effects(undefined, { note }).length,
    /** Submits a call that policy holds, and returns the request once it is pending. */
    async pending(tool: string, args: object, caller = rig.gateway.agent()) {
      const { body } = await caller.submit('pay', tool, args, { wait: 0 });
      if (!body.id) throw new Error(`The call was refused: ${body.detail}`);
      return rig.gateway.waitForStatus(body.id, 'pending');
    },
    /** The predicates of a request's receipts, oldest first. */
    async receipts(id: string) {
      const { body } = await rig.gateway.approver().get(`/v1/actions/${id}/receipts`);
      return body.items.map(({ payload }) => JSON.parse(Buffer.from(payload, 'base64').toString()).predicate);
    },
  };
  beforeAll(async () => {
    rig.mock = await startMock({ transport: 'http' });
    rig.gateway = await startGateway({
      servers: [rig.mock.server('pay', { connection: 'shared' })],
      ...(typeof config === 'function' ? config(rig.mock) : config),
    });
  }, 150_000);
  afterAll(async () => {
    await rig.gateway?.stop();
    await rig.mock?.stop();
  });
  return rig;
}
