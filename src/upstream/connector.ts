import type { Logger } from 'pino';
import { Fault } from '../core/result.js';
import { visible } from '../core/text.js';
import type { NotSentCode, UpstreamDescription, UpstreamState } from '../core/upstream.js';
import { Connection, type ConnectionParts } from './connection.js';
import { type HandshakeFailure, shakeHands } from './handshake.js';
import { withoutSecrets } from './target.js';
import { ChangeSubscription } from './change-subscription.js';
import { after, backOffMs } from './wire.js';

/** A connection that lasted this long ends a run of crashes. */
const STABLE_MS = 10_000;
const BAD_HEADERS = 'its `headers` hold a character that HTTP does not allow; correct them';

export interface LiveConnection {
  connection: Connection;
  description: UpstreamDescription;
  /** For a stateless server. */
  changes?: ChangeSubscription;
}

/** The server could not be reached. `reason` holds no secret and none of the server's own words. */
export class Unreachable extends Fault {
  constructor(
    server: string,
    readonly reason: string,
    readonly notSent?: NotSentCode,
    stderr?: string,
  ) {
    super(
      notSent === 'sign_in' ? 'sign_in' : 'upstream',
      `Server "${server}" is not available: ${reason}.`,
      stderr ? { cause: stderr } : undefined,
    );
  }
}

interface ConnectorParts extends Omit<ConnectionParts, 'onBroken'> {
  logger: Logger;
  /** Restores what the last connection knew, before anyone else uses the new one. */
  onConnected(live: LiveConnection): Promise<void>;
  onLost(connection: Connection): void;
}

/** Holds at most one live connection to a target, and makes another on demand, with back-off. */
export class Connector {
  live?: LiveConnection;
  /** The last failure to reach the server, until it is next reached. */
  problem?: Unreachable;
  private connecting?: Promise<LiveConnection>;
  private opening?: Connection;
  private failures = 0;
  private crashes = 0;
  private retryAt = 0;
  private reconnectTimer?: NodeJS.Timeout;

  constructor(private readonly parts: ConnectorParts) {}

  get state(): UpstreamState['state'] {
    if (this.problem) return 'down';
    if (this.live) return 'up';
    return this.connecting ? 'connecting' : 'idle';
  }

  get busy(): boolean {
    return this.connecting !== undefined;
  }

  async connect(): Promise<LiveConnection> {
    if (this.live) return this.live;
    if (!this.connecting && this.problem && Date.now() < this.retryAt) throw this.problem;
    return (this.connecting ??= this.establish().finally(() => (this.connecting = undefined)));
  }

  /** Gives up the connection, or the attempt to make one, for the caller to close. */
  detach(): Connection | undefined {
    const connection = this.live?.connection ?? this.opening;
    clearTimeout(this.reconnectTimer);
    this.live = this.opening = this.problem = undefined;
    this.retryAt = 0;
    return connection;
  }

  private async establish(): Promise<LiveConnection> {
    const { target, config, listeners } = this.parts;
    const startedAt = Date.now();
    const connection = this.open(startedAt);
    this.opening = connection;
    const description = await shakeHands(connection, target, config().timing.handshake).catch(() => ({
      reason: BAD_HEADERS,
    }));
    if ('reason' in description) throw this.failed(description, startedAt, connection);
    const changes = connection.stateless
      ? new ChangeSubscription(
          connection,
          description.capabilities,
          () => listeners.uris,
          () => this.parts.onGap(),
        )
      : undefined;
    const live = { connection, description, changes };
    await this.parts.onConnected(live);
    if (connection.broken || this.opening !== connection)
      throw this.failed(
        { reason: 'the connection ended as soon as it was made; try again' },
        startedAt,
        connection,
      );
    this.opening = this.problem = undefined;
    this.failures = 0;
    return (this.live = live);
  }

  private open(startedAt: number): Connection {
    try {
      const connection: Connection = new Connection({
        ...this.parts,
        onBroken: (cause) => this.lost(connection, cause, startedAt),
      });
      return connection;
    } catch {
      // Node's message would quote the value, which may be a secret.
      throw this.failed(
        { reason: 'it could not be started; check its `command`, `args`, `env` and `cwd`' },
        startedAt,
      );
    }
  }

  private failed(
    { reason, code }: HandshakeFailure,
    startedAt: number,
    connection?: Connection,
  ): Unreachable {
    const { target, logger } = this.parts;
    // No call has been sent yet, so this text cannot hold anyone's arguments.
    const stderr = visible(withoutSecrets(connection?.transport.stderrTail() ?? '', target.server)).trim();
    const problem = new Unreachable(target.server.name, reason, code, stderr);
    if (this.opening !== connection) return problem;
    this.opening = undefined;
    if (connection) this.parts.onLost(connection);
    if (reason !== this.problem?.reason)
      logger.warn({ server: target.server.name, ...(stderr && { stderr }) }, problem.message);
    // Trying a closed port again costs nothing. Starting a process, or waiting on a silent host, does.
    const cheap = target.server.transport !== 'stdio' && Date.now() - startedAt < 1000;
    const waitMs = backOffMs(this.failures++);
    this.retryAt = cheap ? 0 : Date.now() + waitMs;
    this.reconnectAfter(waitMs);
    return (this.problem = problem);
  }

  private lost(connection: Connection, cause: string, startedAt: number): void {
    if (this.live?.connection !== connection) return;
    const { name } = this.parts.target.server;
    this.parts.logger.warn({ server: name }, `Lost the connection to server "${name}": ${cause}.`);
    this.live = undefined;
    this.crashes = Date.now() - startedAt > STABLE_MS ? 0 : this.crashes + 1;
    this.parts.onLost(connection);
    this.reconnectAfter(backOffMs(this.crashes));
  }

  /** A subscriber makes no call that would bring the connection back. */
  private reconnectAfter(waitMs: number): void {
    clearTimeout(this.reconnectTimer);
    this.reconnectTimer = after(waitMs, () => {
      this.retryAt = 0;
      if (this.parts.listeners.uris.length > 0) this.connect().catch(() => undefined);
    }).unref();
  }
}
