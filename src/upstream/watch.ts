import type { JsonObject } from '../core/json.js';
import type { Connection } from './connection.js';
import { listenFilter } from './stateless.js';
import { after, atMost, backOffMs, type Flight } from './wire.js';

const ACKNOWLEDGE_MS = 2000;

/** Keeps one `subscriptions/listen` request open to a stateless server, for list changes and resources. */
export class Watch {
  private flight?: Flight;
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
    const { connection, flight: previous } = this;
    if (connection.broken) return;
    const notifications = listenFilter(this.capabilities, this.uris());
    const flight =
      notifications &&
      connection.launch({ method: 'subscriptions/listen', params: { notifications }, harmless: true });
    this.flight = flight;
    if (flight) {
      const acknowledged = new Promise<void>((resolve) => {
        connection.onAcknowledged = (id) => {
          if (id !== flight.outgoing.id) return;
          if (this.failures > 0) this.onGap();
          this.failures = 0;
          resolve();
        };
      });
      void flight.reply.then(() => {
        if (this.flight === flight) after(backOffMs(this.failures++), () => void this.renew()).unref();
      });
      await atMost(ACKNOWLEDGE_MS, Promise.race([acknowledged, flight.reply]));
    }
    if (previous) connection.cancel(previous, 'replaced');
  }
}
