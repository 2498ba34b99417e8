// The gateway's upstream client as the client of the conformance suite, whose providers consent without a page.
import { rmSync } from 'node:fs';
import { configSchema } from '../../../dist/src/config/schema.js';
import { openLedger } from '../../../dist/src/ledger/ledger.js';
import { createAccounts } from '../../../dist/src/upstream/oauth/accounts.js';
import { createUpstreams } from '../../../dist/src/upstream/upstreams.js';
import { openOAuthClient } from '../../support/oauth-rig.mjs';
import { tempFolder } from '../../support/processes.mjs';

const { MCP_CONFORMANCE_SCENARIO: scenario, MCP_CONFORMANCE_CONTEXT: context = '{}' } = process.env;
const { client_id, client_secret, private_key_pem: private_key } = JSON.parse(context);
const grant = scenario.includes('client-credentials') ? 'client_credentials' : undefined;
const state = tempFolder();
const base_url = process.argv.at(-1);
const oauth = { grant, client_id, client_secret, private_key, issuer: await vouchedIssuer() };

/** In release 0.1 these two providers publish an issuer that lacks their path, which RFC 8414 says to refuse. */
async function vouchedIssuer() {
  const where = {
    'auth/metadata-var2': '/.well-known/oauth-protected-resource',
    'auth/metadata-var3': '/custom/metadata/location.json',
  }[scenario];
  if (!where || process.env.COUNTERSIGN_TEST_STRICT_ISSUER) return undefined;
  return (await (await fetch(new URL(where, base_url))).json()).authorization_servers[0];
}

const client = await openOAuthClient(
  { configSchema, openLedger, createAccounts, createUpstreams },
  {
    state,
    // The suite expects the client's metadata document at this host. Nothing is sent there.
    public_url: 'https://conformance-test.local',
    servers: [{ name: 'suite', transport: 'http', base_url, oauth }],
  },
);

const walk = async (url) => (await fetch(url, { redirect: 'manual' })).headers.get('location');

/** Signs in as often as the gateway asks, so that only the gateway's own limit ends a loop. */
async function request(method, params) {
  for (;;) {
    const reply = await client.upstreams.request(client.route, method, params);
    if (reply.kind === 'result') return reply.result;
    if (reply.code !== 'sign_in') throw new Error(JSON.stringify(reply));
    const signedIn = await client.signIn(walk);
    if (!signedIn.ok) throw new Error(signedIn.message);
  }
}

try {
  await request('tools/list');
  await request('tools/call', { name: 'test-tool', arguments: {} });
} catch (error) {
  console.error(error.message);
  process.exitCode = 1;
} finally {
  await client.close();
  rmSync(state, { recursive: true });
}
