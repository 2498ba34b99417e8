import { existsSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { stringify } from 'yaml';
import { copyLedger, putLedgerBack } from './backups.mjs';
import { mcpClient, restClient } from './gateway-clients.mjs';
import { unpacked } from './packed-rows.mjs';
import { ledgerIsPostgres, query, startPostgres } from './postgres.mjs';
import { beganAt, descendantsOf, eventually, runCli, signal, spawnCli, tempFolder } from './processes.mjs';

const START_MS_MAX = 120_000;

const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

/**
 * Runs `countersign serve` from dist/ in a temporary folder, with a Temporal server of its own unless the config
 * has `temporal.address`. `config` is the YAML file as an object, or a function of that folder which gives one.
 * Options: `env`, `nodeFlags`, `args` (more arguments of `serve`), `detached`, and `folder` (yours; it is kept).
 */
export async function startGateway(config = {}, options = {}) {
  const gateway = new Gateway(options);
  try {
    await gateway.start({ config: typeof config === 'function' ? await config(gateway.folder) : config });
    return gateway;
  } catch (error) {
    await gateway.stop();
    throw error;
  }
}

export class Gateway {
  /** Set while it is ready. The port stays the same over restarts. */
  url;
  pid;
  /** The config as written, with the rig's additions. */
  config;
  /** The rig's own PostgreSQL, under COUNTERSIGN_TEST_LEDGER=postgres. */
  postgres;
  #options;
  #postgresUrl;
  #runs = [];
  #serving;
  #orphans = [];
  #closers = [];

  constructor(options) {
    this.#options = options;
    this.folder = options.folder ?? tempFolder();
    this.configFile = join(this.folder, 'countersign.yaml');
  }

  get state() {
    return resolve(this.folder, this.config?.state ?? '.countersign');
  }

  /** The SQLite file, or the PostgreSQL URL. */
  get ledger() {
    return this.config.ledger ?? join(this.state, 'ledger.db');
  }

  /** The embedded server's `{pid, port, uiPort}`. */
  get temporalServer() {
    return readJson(join(this.state, 'temporal.json'));
  }

  /** Gives `{code, signal, stdout, stderr}` when the present `serve` ends. */
  get exited() {
    return this.#serving.exited;
  }

  get running() {
    return this.#serving?.running() ?? false;
  }

  /** All that `serve` and its workers have printed, over every restart. */
  logs() {
    return this.#runs.map((run) => run.output.both).join('');
  }

  async #writeConfig(config) {
    if (ledgerIsPostgres && !config.ledger) {
      this.postgres ??= await startPostgres();
      this.#postgresUrl ??= await this.postgres.createDatabase();
    }
    const temporal = config.temporal?.address ? config.temporal : { port: 0, ui_port: 0, ...config.temporal };
    this.config = { ...config, ledger: config.ledger ?? this.#postgresUrl, temporal };
    writeFileSync(this.configFile, stringify(this.config, { aliasDuplicateObjects: false }));
  }

  #spawn(args, options) {
    const run = spawnCli([args[0], '--config', this.configFile, ...args.slice(1)], {
      cwd: this.folder,
      ...options,
    });
    this.#runs.push(run);
    return run;
  }

  /** Starts again after `kill`. A new `config` stays; other options hold for this start only. */
  async start({ config, ...overrides } = {}) {
    if (config) await this.#writeConfig(config);
    const { args = [], ...options } = { ...this.#options, ...overrides };
    const port = this.url ? new URL(this.url).port : '0';
    const run = (this.#serving = this.#spawn(['serve', '--port', port, ...args], options));
    for (
      const deadline = Date.now() + START_MS_MAX;
      run.running() && Date.now() < deadline;
      await sleep(20)
    ) {
      if (await this.#isReady(run.child.pid).catch(() => false)) return;
    }
    if (!run.running()) await run.exited;
    throw new Error(`The gateway did not become ready (exit ${run.child.exitCode}):\n${run.output.both}`);
  }

  async #isReady(pid) {
    const announced = readJson(join(this.state, 'gateway.json'));
    if (announced.pid !== pid) return false;
    Object.assign(this, { url: announced.url, pid });
    return (await this.as().get('/readyz')).status === 200;
  }

  /** Signals `serve` alone and waits for its end. As in real life, SIGKILL leaves its children running. */
  kill(name = 'SIGKILL') {
    if (this.running) {
      this.#orphans.push(
        ...descendantsOf(this.#serving.child.pid).map((pid) => ({ pid, began: beganAt(pid) })),
      );
      this.#serving.child.kill(name);
    }
    return this.exited;
  }

  /** Takes `signal` (SIGTERM unless given) and the options of `start`. */
  async restart({ signal: name = 'SIGTERM', ...options } = {}) {
    await this.kill(name);
    await this.start(options);
  }

  /** Runs `cause`, and waits until `text` is logged once more. */
  async logsAfter(text, cause, logs = () => this.logs()) {
    const count = () => logs().split(text).length;
    const before = count();
    await cause();
    await eventually(() => count() > before);
  }

  /** Saves a new config, and waits until it is in force at the gateway. A worker on the same file may be sooner. */
  reload(config) {
    return this.logsAfter(
      'reloaded the config',
      () => this.#writeConfig(config),
      () => this.#serving.output.both,
    );
  }

  /** Starts `countersign worker` on the same config; `stop` ends it. */
  spawnWorker({ args = [], ...options } = {}) {
    return this.#spawn(['worker', ...args], { ...this.#options, ...options });
  }

  /** Ends every process at once, and removes the folder. For a graceful end, call `kill('SIGTERM')` first. */
  async stop() {
    await Promise.allSettled(this.#closers.splice(0).map((close) => close()));
    const live = this.#runs.filter((run) => run.running()).map((run) => run.child.pid);
    // A gateway that crashed on its own has left its Temporal server, which is nobody's descendant.
    const temporal = existsSync(join(this.state, 'temporal.json')) ? [this.temporalServer.pid] : [];
    // In a long run, the id of one that has ended may be another program's by now.
    const orphans = this.#orphans
      .splice(0)
      .filter(({ pid, began }) => beganAt(pid) === began)
      .map(({ pid }) => pid);
    const children = [...live.flatMap((pid) => descendantsOf(pid)), ...orphans, ...temporal];
    for (const pid of [...live, ...children]) signal(pid, 'SIGKILL');
    await Promise.all(this.#runs.map((run) => run.exited));
    await this.postgres?.stop();
    if (!this.#options.folder) rmSync(this.folder, { recursive: true, force: true, maxRetries: 5 });
  }

  /** By name, else the first in config; with no `agents`, none is needed. */
  agentToken(name) {
    return this.config.agents && tokenOf(this.config.agents, name);
  }

  /** By name, else the first in config; with no `approvers`, admin's. */
  approverToken(name) {
    if (this.config.approvers) return tokenOf(this.config.approvers, name);
    return readFileSync(join(this.state, 'admin.token'), 'utf8').trim();
  }

  /** REST with this token, or with none. */
  as(token) {
    return restClient(() => this.url, token);
  }

  agent(name) {
    return this.as(this.agentToken(name));
  }

  approver(name) {
    return this.as(this.approverToken(name));
  }

  /** Waits until the request has one of these statuses, and returns it. Asks as an approver, so collects nothing. */
  waitForStatus(id, statuses, options) {
    return eventually(async () => {
      const { body } = await this.approver().get(`/v1/actions/${id}`);
      if ([statuses].flat().includes(body.status)) return body;
      throw new Error(`Request ${id} is not ${statuses}: ${JSON.stringify(body)}`);
    }, options);
  }

  /** A real SDK client of `/mcp/<server>`, or of `/mcp`. Options: `agent` or `token`, `capabilities`, `prepare`. */
  async mcp(server, { agent, ...options } = {}) {
    const url = `${this.url}/mcp${server ? `/${encodeURIComponent(server)}` : ''}`;
    const client = await mcpClient(url, { token: this.agentToken(agent), ...options });
    this.#closers.push(() => client.close());
    return client;
  }

  /** Runs a command against this gateway, as the first approver unless `token` says otherwise. */
  cli(args, { token = this.approverToken(), env, ...options } = {}) {
    const gatewayEnv = { COUNTERSIGN_URL: this.url, COUNTERSIGN_TOKEN: token, ...env };
    return runCli(args, { cwd: this.folder, env: gatewayEnv, ...options });
  }

  /** A client of this gateway's Temporal server and namespace. */
  async temporal() {
    const { Client, Connection } = await import('@temporalio/client');
    const { address = `127.0.0.1:${this.temporalServer.port}`, namespace } = this.config.temporal;
    const connection = await Connection.connect({ address });
    this.#closers.push(() => connection.close());
    return new Client({ connection, namespace });
  }

  /** Moves a request's expiry to the past, so that a test need not race a short one. The gateway does the rest. */
  async expire(id) {
    const [{ record_json }] = await this.sql(`select record_json from requests where id = '${id}'`);
    const [was, is] = [JSON.parse(record_json).expiresAt, Date.now() - 1].map((at) => `"expiresAt":${at}`);
    await this.sql(
      `update requests set record_json = replace(record_json, '${was}', '${is}') where id = '${id}'`,
    );
    return this.waitForStatus(id, 'expired');
  }

  /** Backs the ledger up, also while it runs, and returns the copy. */
  copyLedger() {
    return copyLedger(this.ledger, this.folder);
  }

  /** Puts a copy in the ledger's place. Stop every node first; `start` then fails until `recover`. */
  putLedgerBack(copy) {
    return putLedgerBack(this.ledger, copy);
  }

  /** Runs `recover --yes`, once for all nodes. Gives `{requests, missing, kept, lost, log_index}`. */
  async recover() {
    const { code, stdout, stderr } = await runCli(
      ['recover', '--yes', '--json', '--config', this.configFile],
      {
        cwd: this.folder,
        env: this.#options.env,
      },
    );
    if (code !== 0) throw new Error(`recover failed (exit ${code}):\n${stderr}`);
    return JSON.parse(stdout);
  }

  /** Runs one statement on the ledger, whichever database it is, and returns its rows. */
  async sql(text) {
    if (/^postgres/.test(this.ledger)) return query(this.ledger, text);
    const { default: Database } = await import('better-sqlite3');
    const database = new Database(resolve(this.folder, this.ledger), { timeout: 30_000 });
    try {
      const statement = database.prepare(text);
      return statement.reader ? await unpacked(statement.all()) : (statement.run(), []);
    } finally {
      database.close();
    }
  }
}

function tokenOf(principals, name) {
  const found = principals.find((each) => name === undefined || each.name === name);
  if (!found) throw new Error(`The config has nobody named ${name}.`);
  return found.token;
}
