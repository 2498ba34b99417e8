import { existsSync } from 'node:fs';
import { pino } from 'pino';
import { findTemporalCli } from '../../../workers/temporal/find-cli.js';
import { connectTemporal } from '../../../workers/temporal/connect.js';
import { hasOAuth, isForUsers, type OAuthServer, oauthServer } from '../../config/oauth.js';
import type { OidcConfig } from '../../config/identity-schema.js';
import { baseUrl } from '../../config/listen.js';
import type { Config } from '../../config/schema.js';
import { requireDiskSpace } from '../../config/state-folder.js';
import { secretsInSightOfGit, trackedByGit, withinReachOfGit } from '../../config/state-in-git.js';
import type { Listing } from '../../core/definitions.js';
import type { Decision } from '../../core/judgement.js';
import type { Kind } from '../../core/request.js';
import { Fault, messageOf } from '../../core/result.js';
import type { Upstreams, UpstreamState } from '../../core/upstream.js';
import type { PauseState } from '../../core/views.js';
import { type Ledger, openLedger } from '../../ledger/ledger.js';
import { describeLoss, LOSS_REMEDY } from '../../ledger/recovery/losses.js';
import { providerFor } from '../../identity/current-provider.js';
import { packGaps } from '../../policy/pack-gaps.js';
import { createDecisionFinder, type PossibleDecisions } from '../../policy/possible-decisions.js';
import { openKeyring } from '../../receipts/keyring.js';
import { createAccounts } from '../../upstream/oauth/accounts.js';
import { loadProvider } from '../../upstream/oauth/stored.js';
import { createUpstreams } from '../../upstream/upstreams.js';
import { localUrl } from '../options/find-gateway.js';
import { compareListing, readAccepted } from './definitions.js';

interface ToolReport extends Omit<PossibleDecisions, 'dependsOn'> {
  name: string;
  kind: Kind | undefined;
  decision: Decision | 'depends' | undefined;
  depends_on: string[];
}

export interface Check {
  name: string;
  ok: boolean;
  detail: string;
  tools?: ToolReport[];
  /** What differs from the accepted definitions. */
  changed?: string[];
  /** What the server's pack does not know of it. */
  pack_gaps?: string[];
}

interface Caller {
  agent: string;
  env: string;
}

type Finding = Pick<Check, 'detail' | 'tools' | 'changed' | 'pack_gaps'>;

const GATEWAY_MS_MAX = 3000;

const logger = pino({ level: 'silent' });

const check = (name: string, finding: Promise<Finding>): Promise<Check> =>
  finding.then(
    (found) => ({ name, ok: true, ...found }),
    (error: unknown) => ({ name, ok: false, detail: messageOf(error) }),
  );

async function checkLedger(config: Config, read: (ledger: Ledger) => Promise<void>): Promise<Finding> {
  requireDiskSpace(config.state);
  const ledger = await openLedger({ config });
  try {
    ledger.assertSound();
    await read(ledger);
    const { now, losses } = await ledger.planRecovery();
    const problem = losses[0] ? `${describeLoss(losses[0], now)} ${LOSS_REMEDY}` : await ledger.problem();
    if (problem) throw new Fault('ledger', problem);
    const ledgerHasKeys = (await ledger.recordedKeys()).length > 0;
    if (config.servers.some(hasOAuth)) ledger.secrets.assertKey();
    if (ledgerHasKeys || (config.signing_key !== undefined && existsSync(config.signing_key))) {
      openKeyring({ stateDir: config.state, signingKey: config.signing_key, ledgerHasKeys }).publicKey();
    }
    return { detail: ledger.place };
  } finally {
    await ledger.close();
  }
}

async function checkTemporal(config: Config): Promise<Finding> {
  const { address, namespace } = config.temporal;
  if (!address) return { detail: `embedded, run by ${await findTemporalCli(logger)}` };
  await (await connectTemporal({ config, logger })).close();
  return { detail: `${address}, namespace ${namespace}` };
}

async function checkIssuer(oidc: OidcConfig, config: Config): Promise<Finding> {
  const reached = await (await providerFor(oidc)).reach();
  if (!reached.ok) throw new Fault('config', reached.message);
  const callback = `, which must allow the redirect ${baseUrl(config)}/sign-in/callback`;
  return { detail: oidc.issuer + (oidc.client_id === undefined ? '' : callback) };
}

async function checkServer(
  config: Config,
  upstreams: Upstreams,
  server: string,
  caller: Caller,
  accepted: Promise<Listing | undefined>,
): Promise<Finding> {
  const route = { server, agent: caller.agent };
  const { name: offeredName, version } = (await upstreams.describe(route)).serverInfo;
  const offered = { name: offeredName, tools: await upstreams.listTools(route) };
  const { believed, changed } = compareListing(config, server, offered, await accepted);
  const serverName = believed.name;
  const { possibleDecisions, packOf } = createDecisionFinder(config);
  const tools = believed.tools.map((definition): ToolReport => {
    const { dependsOn, ...found } = possibleDecisions(
      { ...caller, server, tool: definition.name },
      { serverName, definition },
    );
    const decision = found.decisions.length > 1 ? 'depends' : found.decisions[0];
    return { name: definition.name, kind: found.kinds[0], decision, ...found, depends_on: dependsOn };
  });
  const pack = config.packs.find(({ name }) => name === packOf(server, { serverName }));
  const names = tools.map(({ name }) => name);
  return {
    detail: `${serverName}, ${tools.length} tools, ${pack ? `pack ${pack.name}` : 'no pack'}`,
    tools,
    changed,
    pack_gaps: pack ? packGaps(pack, version, names) : [],
  };
}

/** Its tools can be listed only with some user's token, which is not doctor's to use. */
async function checkProvider(server: OAuthServer): Promise<Finding> {
  const { provider } = await (await loadProvider()).discover(server);
  return { detail: `each user signs in for themselves, at ${provider.issuer}` };
}

/** A server may list its tools for anyone. Only a gateway that has made calls knows that it refuses them. */
async function refusalsAtGateway({ state }: Config): Promise<UpstreamState[]> {
  const url = localUrl(state);
  if (url === undefined) return [];
  const response = await fetch(new URL('readyz', url), { signal: AbortSignal.timeout(GATEWAY_MS_MAX) });
  const { upstreams } = (await response.json()) as { upstreams: UpstreamState[] };
  return upstreams.filter(({ credentials }) => credentials === 'refused');
}

/** Reaches all that `serve` would, and calls no tool. */
export async function runChecks(
  config: Config,
  caller: Caller,
): Promise<{ checks: Check[]; servers: Check[]; advice: string[]; pause?: PauseState }> {
  let pause: PauseState | undefined;
  let accepted = new Map<string, Listing>();
  const ledgerCheck = check(
    'ledger',
    checkLedger(config, async (ledger) => {
      pause = await ledger.pauseOf();
      accepted = await readAccepted(ledger, config, caller.agent);
    }),
  );
  const acceptedOf = (server: string) => ledgerCheck.then(() => accepted.get(server));
  // After the ledger's check, which reports one that does not open: two SQLite writers on one thread would deadlock.
  const ledger = config.servers.some(hasOAuth)
    ? await ledgerCheck.then(() => openLedger({ config })).catch(() => undefined)
    : undefined;
  const tokens = ledger && createAccounts({ secrets: ledger.secrets, config: () => config, logger });
  const upstreams = createUpstreams({ config: () => config, logger, tokens });
  const findingOn = (name: string) => {
    const server = isForUsers(config, name) && oauthServer(config, name);
    return server ? checkProvider(server) : checkServer(config, upstreams, name, caller, acceptedOf(name));
  };
  const [checks, servers] = await Promise.all([
    Promise.all([
      ledgerCheck,
      check('temporal', checkTemporal(config)),
      ...(config.oidc ? [check('oidc', checkIssuer(config.oidc, config))] : []),
    ]),
    Promise.all(
      config.servers.map(({ name, transport }) =>
        transport === 'client'
          ? Promise.resolve({ name, ok: true, detail: 'its caller runs its tools' })
          : check(name, findingOn(name)),
      ),
    ),
  ]);
  await upstreams.close();
  await ledger?.close();
  for (const { name, problem } of await refusalsAtGateway(config).catch(() => [])) {
    const server = servers.find((each) => each.name === name && each.ok);
    if (server) Object.assign(server, { ok: false, detail: `The running gateway reports: ${problem}` });
  }
  const detail = config.files.join(', ') || 'no file, so the defaults';
  const tracked = await trackedByGit(config);
  if (tracked) checks.push({ name: 'git', ok: false, detail: tracked });
  const advice = [tracked ? undefined : await withinReachOfGit(config), await secretsInSightOfGit(config)];
  return {
    checks: [{ name: 'config', ok: true, detail }, ...checks],
    servers,
    pause,
    advice: advice.filter((line) => line !== undefined),
  };
}
