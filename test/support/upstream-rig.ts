import { pino } from 'pino';
import { configSchema } from '../../src/config/schema.js';
import { createUpstreams } from '../../src/upstream/upstreams.js';
import { startMock } from './mock-upstream.js';

const cleanups: (() => unknown)[] = [];

export const onCleanUp = (cleanup: () => unknown) => cleanups.push(cleanup);

export async function cleanUp() {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
}

export const ROUTE = { server: 'mock', agent: 'ci-bot' };

/** The upstream layer alone, with its log kept in `logs`. */
export function upstreamsFor(settings) {
  const logs: string[] = [];
  let config = configSchema.parse(settings);
  const logger = pino({ level: 'trace' }, { write: (line) => logs.push(line) });
  const upstreams = createUpstreams({ config: () => config, logger });
  onCleanUp(() => upstreams.close());
  return {
    upstreams,
    logs,
    call: (tool, args = {}, options = {}, route = {}) =>
      upstreams.callTool({ ...ROUTE, ...route }, { tool, args }, options),
    change(next) {
      config = configSchema.parse(next);
      upstreams.reconfigure();
    },
  };
}

export async function mockedUpstreams(transport, { flags = [], server = {}, ...settings } = {}) {
  const mock = await startMock({ transport, flags });
  onCleanUp(() => mock.stop());
  return { mock, ...upstreamsFor({ servers: [mock.server('mock', server)], ...settings }) };
}

/** A client that keeps what it is told and asked. */
export function fakeCaller(capabilities = {}, answer: (method, params, signal) => unknown = () => ({})) {
  const leaving = new AbortController();
  const heard = [];
  const asked = [];
  return {
    capabilities,
    gone: leaving.signal,
    leave: () => leaving.abort(),
    heard,
    asked,
    notify: (method, params) => heard.push({ method, params }),
    async ask(method, params, signal) {
      asked.push({ method, params });
      return answer(method, params, signal);
    },
  };
}

export const jsonOf = (reply) => JSON.parse(reply.result.content[0].text);
