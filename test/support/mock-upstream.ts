// const mock = await startMock({ transport: 'http' });   then put mock.server('pay') under `servers`.
// The header of mock-upstream.mjs describes flags and faults; that of mock-tools.mjs, the tools.
// The logic is in mock-rig.mjs, which the chaos run imports without a compiler.
import type { startMock } from './mock-rig.mjs';

export { MOCK_UPSTREAM, startMock } from './mock-rig.mjs';
export type Mock = Awaited<ReturnType<typeof startMock>>;
