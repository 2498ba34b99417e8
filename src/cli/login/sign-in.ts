import { once } from 'node:events';
import { rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { createInterface } from 'node:readline';
import { variable } from '../../config/find-config.js';
import { sha256 } from '../../core/hash.js';
import { newToken } from '../../core/ids.js';
import { Fault, messageOf } from '../../core/result.js';
import { createHttp } from '../../sdk/http.js';
import { findGateway } from '../options/find-gateway.js';
import { keepLoginToken, loginFile, loginToken } from '../options/logins.js';
import type { RemoteOptions } from '../options/remote.js';
import { fromNow, print } from '../output/print.js';

const WAIT_MS = 10 * 60_000;

interface SignedIn {
  token: string;
  name: string;
  roles: string[];
  expires_at: string;
}

async function ask<Answer>(url: string, method: string, token?: string): Promise<Answer> {
  try {
    return await createHttp({ url, token }).json<Answer>(method, 'v1/sign-in');
  } catch (cause) {
    throw new Fault('gateway', messageOf(cause), { cause });
  }
}

/** The code comes from the browser, or is pasted. A wrong one, which any page can send, does not end the wait. */
async function awaitSignIn(url: string, start: string): Promise<SignedIn> {
  const verifier = newToken('csv');
  const spend = (code: string) => ask<SignedIn>(url, 'POST', `${code.trim()}.${verifier}`);
  const server = createServer();
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const { port } = server.address() as AddressInfo;
  console.error(`Open this link to sign in:\n  ${start}?port=${port}&challenge=${sha256(verifier)}`);
  console.error('If the browser is on another machine, paste here the code that it shows.');
  const lines = createInterface({ input: process.stdin });
  try {
    return await new Promise<SignedIn>((resolve, reject) => {
      const late = new Fault('gateway', 'The sign-in was not finished in time. Run the command again.');
      setTimeout(reject, WAIT_MS, late).unref();
      lines.on('line', (line) => void spend(line).then(resolve, (error) => console.error(messageOf(error))));
      server.on('request', (request, response) => {
        response.setHeader('content-type', 'text/plain; charset=utf-8');
        spend(/[?&]code=([\w-]+)/.exec(request.url ?? '')?.[1] ?? '').then(
          (signedIn) =>
            response.end('The terminal is signed in. You can close this page.\n', () => resolve(signedIn)),
          (error) => response.writeHead(403).end(`${messageOf(error)}\n`),
        );
      });
    });
  } finally {
    lines.close();
    process.stdin.destroy();
    server.close().closeAllConnections();
  }
}

export async function signIn(options: RemoteOptions): Promise<void> {
  const { url } = findGateway(options, 'agent');
  const { terminal } = await ask<{ terminal: string | null }>(url, 'GET');
  if (terminal === null) {
    throw new Fault(
      'gateway',
      `The gateway at ${url} has no single sign-on: its config has no oidc.approvers. To connect an account at a server, name the server.`,
    );
  }
  const { token, ...who } = await awaitSignIn(url, terminal);
  const earlier = loginToken(url);
  keepLoginToken(url, token);
  if (earlier) await ask(url, 'DELETE', earlier).catch(() => undefined);
  const roles = who.roles.length > 0 ? `the roles ${who.roles.join(', ')}` : 'no role';
  print(options, { url, ...who }, [
    `Signed in to ${url} as ${who.name}, with ${roles}. The sign-in ends ${fromNow(who.expires_at)}.`,
    ...(options.url === undefined
      ? []
      : ['Set COUNTERSIGN_URL to that address, or give each command --url.']),
    ...(variable('COUNTERSIGN_TOKEN')
      ? ['COUNTERSIGN_TOKEN is set, and commands use it instead. Unset it.']
      : []),
  ]);
}

export async function signOut(options: RemoteOptions): Promise<void> {
  const { url } = findGateway(options, 'agent');
  const token = loginToken(url);
  if (token === undefined) return print(options, { url }, [`This terminal is not signed in to ${url}.`]);
  rmSync(loginFile(url));
  await ask(url, 'DELETE', token).catch((cause: unknown) => {
    const outcome =
      'The token is deleted here, but the gateway was not told, so a copy of it works until it expires.';
    throw new Fault('gateway', `${outcome} ${messageOf(cause)}`, { cause });
  });
  print(options, { url }, [`Signed out of ${url}.`]);
}
