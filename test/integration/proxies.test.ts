import dns from 'node:dns';
import { afterEach, beforeEach, describe, expect, jest, test } from '@jest/globals';
import { pino } from 'pino';
import { startSlackSocket } from '../../src/gateway/slack/socket.js';
import { proxyFor } from '../../src/net/proxy.js';
import { createWebClient } from '../../src/notify/slack-client.js';
import { freePort, until } from '../support/gateway.js';
import { oddServer } from '../support/odd-server.js';
import { startProxy } from '../support/proxy.js';
import { startSlack } from '../support/slack.js';
import { cleanUp, onCleanUp, upstreamsFor } from '../support/upstream-rig.js';

describe('which addresses go through a proxy', () => {
  test.each([
    ['https://a.test', { HTTPS_PROXY: 'http://p:1', HTTP_PROXY: 'http://q:2' }, 'p:1'],
    ['http://a.test', { HTTPS_PROXY: 'http://p:1', HTTP_PROXY: 'q:2' }, 'q:2'],
    ['https://a.test', { https_proxy: 'http://p:1', HTTPS_PROXY: 'http://q:2' }, 'p:1'],
    ['https://a.test', { HTTP_PROXY: 'http://q:2' }, undefined],
    ['https://localhost', { HTTPS_PROXY: 'p:1' }, undefined],
    ['https://[::1]', { HTTPS_PROXY: 'p:1' }, undefined],
  ])('%s with %j', (url, variables, host) => expect(proxyFor(new URL(url), variables)?.host).toBe(host));

  test.each([
    ['*', 'https://a.test', 'http://never.test'],
    ['x.test, A.test', 'https://b.a.test', 'https://ba.test'],
    ['.a.test', 'https://a.test', 'https://a.test.b.test'],
    ['*.a.test', 'https://b.a.test', 'https://b.test'],
    ['a.test:8443', 'https://a.test:8443', 'https://a.test'],
    ['192.0.2.0/25', 'https://192.0.2.7', 'https://192.0.2.200'],
    ['[2001:db8::1]:443', 'https://[2001:db8::1]', 'https://[2001:db8::2]'],
  ])('NO_PROXY=%s spares %s', (NO_PROXY, direct, other) => {
    const through = (url) =>
      proxyFor(new URL(url), { HTTPS_PROXY: 'p:1', HTTP_PROXY: 'p:1', NO_PROXY })?.host;
    expect([through(direct), through(other)]).toEqual([undefined, NO_PROXY === '*' ? undefined : 'p:1']);
  });
});

describe('with a proxy', () => {
  const original = process.env;
  beforeEach(() => {
    // No name is looked up outside this process: only direct.test resolves, to loopback.
    jest.spyOn(dns, 'lookup').mockImplementation((host, options, done = options) => {
      const address = '127.0.0.1';
      if (![address, 'direct.test'].includes(host)) setImmediate(done, new Error(`Looked up ${host}`));
      else setImmediate(done, null, options.all ? [{ address, family: 4 }] : address, 4);
    });
  });
  afterEach(async () => {
    await cleanUp();
    jest.restoreAllMocks();
    process.env = original;
  });

  async function proxied(options?) {
    const proxy = await startProxy(options);
    onCleanUp(proxy.stop);
    process.env = { HTTP_PROXY: `http://me:p%40ss@${proxy.address}`, NO_PROXY: 'direct.test' };
    return proxy;
  }

  async function serverAt(host, options?) {
    const server = await oddServer(options).start();
    onCleanUp(server.stop);
    const base_url = server.url.replace('127.0.0.1', host);
    return { server, ...upstreamsFor({ servers: [server.config('mock', { base_url })] }) };
  }

  test.each([
    ['tunnels', 0, false],
    ['tunnels to HTTP+SSE', 0, true],
    ['opens no tunnel to a plain port', 403, false],
  ])('that %s, a write arrives once, and a lost reply is lost', async (_how, status, sse) => {
    const proxy = await proxied({ refuse: () => status });
    const quirk = (x) => x.params?.arguments?.drop && x.run() && x.request.socket.destroy();
    const { server, call } = await serverAt('hidden.test', { quirk, sse });
    expect([(await call('write')).kind, (await call('write', { drop: true })).kind]).toEqual([
      'result',
      'lost',
    ]);
    expect(server.effects).toHaveLength(2);
    expect(new Set(proxy.seen.map((each) => each.authorization))).toEqual(
      new Set([`Basic ${btoa('me:p@ss')}`]),
    );
  });

  test('a host in NO_PROXY is dialled directly', async () => {
    const proxy = await proxied();
    const { server, call } = await serverAt('direct.test');
    expect([(await call('write')).kind, server.effects.length, proxy.seen]).toEqual(['result', 1, []]);
  });

  test('that refuses, is down or is misspelt, nothing is sent, and its password is not shown', async () => {
    const { address } = await proxied({ refuse: () => 407 });
    for (const [proxy, cause] of [
      [`http://me:hunter2@${address}`, 'the proxy answered HTTP 407'],
      [`http://me:hunter2@127.0.0.1:${await freePort()}`, 'the proxy could not be reached (ECONNREFUSED)'],
      [`socks5://me:hunter2@${address}`, 'HTTP_PROXY is not an http:// or https:// address'],
    ]) {
      process.env.HTTP_PROXY = proxy;
      const { server, call, logs } = await serverAt('hidden.test');
      expect(await call('write')).toMatchObject({ kind: 'not_sent', cause: expect.stringContaining(cause) });
      expect([server.seen, logs.join().includes('hunter2')]).toEqual([[], false]);
    }
  });

  test("Slack's Web API and Socket Mode go through it", async () => {
    const proxy = await proxied();
    const stand = await startSlack({ host: 'slack.test' });
    onCleanUp(stand.stop);
    const logger = pino({ level: 'silent' });
    await createWebClient(stand.config, logger).chat.postMessage({
      channel: stand.config.channel,
      text: 'Hello',
    });
    const socket = startSlackSocket({ logger, config: () => ({ slack: stand.config }) });
    onCleanUp(socket.close);
    await until(() => stand.sockets().length);
    expect([stand.messages.length, proxy.seen.length]).toEqual([1, 3]);
  });
});
