import { expect } from '@jest/globals';

const ENDED = ['succeeded', 'failed', 'ambiguous', 'denied', 'rejected', 'stale'];

/** An agent and an approver at one server. `gateway` is a function, since it starts in `beforeAll`. */
export function packRig(gateway, server, shared = {}) {
  /** Gives the request once it has ended or waits for a person. */
  async function call(tool, args = {}) {
    const { body } = await gateway()
      .agent()
      .submit(server, tool, { ...shared, ...args }, { wait: 0 });
    const request = await gateway().waitForStatus(body.id, ['pending', ...ENDED]);
    // The agent collects the result, or its next identical call would be given this one.
    if (request.status !== 'pending') await gateway().agent().get(`/v1/actions/${body.id}`);
    return { ...request, duplicate: body.duplicate };
  }

  async function approve(request, until = ENDED) {
    expect(request).toMatchObject({ status: 'pending' });
    expect((await gateway().approver().approve(request.id)).status).toBe(200);
    await gateway().waitForStatus(request.id, until);
    return (await gateway().agent().get(`/v1/actions/${request.id}`)).body;
  }

  return {
    call,
    approve,
    /** The call runs now, with no prompt and not as a duplicate. */
    async runs(tool, args?) {
      const request = await call(tool, args);
      expect(request).toMatchObject({ status: 'succeeded', duplicate: false, approvals: [] });
      return request;
    },
    /** The call waits for a person. It is then withdrawn. */
    async asks(tool, args?) {
      const request = await call(tool, args);
      expect(request).toMatchObject({ status: 'pending' });
      await gateway().agent().post(`/v1/actions/${request.id}/withdraw`);
      return request;
    },
    async undo({ id }) {
      const { body } = await gateway().agent().post(`/v1/actions/${id}/undo`);
      return body.id ? gateway().waitForStatus(body.id, ENDED) : body;
    },
  };
}
