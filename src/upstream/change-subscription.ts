import type { JsonObject } from '../core/json.js';
import type { Connection } from './connection.js';
import { listenFilter } from './stateless.js';
import { after, atMost, backOffMs, type PendingRequest } from './wire.js';

const ACKNOWLEDGE_MS = 2000;

/** Keeps one `subscriptions/listen` request open to a stateless server, for list changes and resources. */
export class ChangeSubscription {
  private pending?: PendingRequest;
  private failures = 0;
  private renewing = Promise.resolve();

  constructor(
    private readonly connection: Connection,
    private readonly capabilities: JsonObject,
    private readonly uris: () => string[],
    private readonly onGap: () => void,
  ) {}

  /** Replaces the request with one for the resources that are wanted now. */
  renew(): Promise<void> {
    return (this.renewing = this.renewing.then(() => this.replace()));
  }

  private async replace(): Promise<void> {
    const { connection, pending: previous } = this;
    if (connection.broken) return;
    const notifications = listenFilter(this.capabilities, this.uris());
    const pending =
      notifications &&
      connection.start({ method: 'subscriptions/listen', params: { notifications }, harmless: true });
    this.pending = pending;
    if (pending) {
      const acknowledged = new Promise<void>((resolve) => {
        connection.onAcknowledged = (id) => {
          if (id !== pending.outgoing.id) return;
          if (this.failures > 0) this.onGap();
          this.failures = 0;
          resolve();
        };
      });
      void pending.reply.then(() => {
        if (this.pending === pending) after(backOffMs(this.failures++), () => void this.renew()).unref();
      });
      await atMost(ACKNOWLEDGE_MS, Promise.race([acknowledged, pending.reply]));
    }
    if (previous) connection.cancel(previous, 'replaced');
  }
}
