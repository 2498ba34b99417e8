import { once } from 'node:events';
import { createServer, IncomingMessage, type RequestListener, ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { formatListen } from '../../config/listen.js';
import { Fault, messageOf } from '../../core/result.js';

/** Longer than the idle time of common load balancers and clients, so that they are the ones to hang up. */
const KEEP_ALIVE_MS = 75_000;
const LAST_ANSWERS_MS = 1000;

const remedies = (flagPrefix: string): Record<string, string> => ({
  EADDRINUSE: `the port is in use. Stop what is using it, or choose another with ${flagPrefix}port`,
  EACCES: `this user may not open that port. Choose another with ${flagPrefix}port`,
  EADDRNOTAVAIL: `this machine has no such address. Choose another with ${flagPrefix}host`,
  ENOTFOUND: `that host name is not known. Choose another with ${flagPrefix}host`,
});

/** Those of an Express app. */
interface Prototypes {
  request?: object;
  response?: object;
}

/** Binds the port before anything slow starts. Requests wait until `serve` is called with the app. */
export async function listen(host: string, port: number, flagPrefix = '--') {
  const early: Parameters<RequestListener>[] = [];
  let handle: RequestListener = (...exchange) => early.push(exchange);
  let open = 0;
  const classes = {
    IncomingMessage: class extends IncomingMessage {},
    ServerResponse: class<Request extends IncomingMessage> extends ServerResponse<Request> {},
  };
  const server = createServer({ keepAliveTimeout: KEEP_ALIVE_MS, ...classes }, (request, response) => {
    open++;
    response.once('close', () => open--);
    handle(request, response);
  });
  await once(server.listen(port, host), 'listening').catch((cause: NodeJS.ErrnoException) => {
    throw new Fault(
      'listen',
      `Cannot listen on ${formatListen({ host, port })}: ${remedies(flagPrefix)[cause.code ?? ''] ?? messageOf(cause)}.`,
      { cause },
    );
  });

  return {
    address: formatListen({ host, port: (server.address() as AddressInfo).port }),
    serve(app: RequestListener & Prototypes): void {
      // Express gives each request and response its prototype, which is slow unless they are made with it.
      app.request &&= Object.setPrototypeOf(classes.IncomingMessage.prototype, app.request) as object;
      app.response &&= Object.setPrototypeOf(classes.ServerResponse.prototype, app.response) as object;
      handle = app;
      for (const exchange of early.splice(0)) app(...exchange);
    },
    /** Lets answers that are being written go out. */
    async close(closeStreams: () => Promise<void> | undefined): Promise<void> {
      server.close();
      await sleep(open > 0 ? 100 : 0);
      await closeStreams();
      for (const until = Date.now() + LAST_ANSWERS_MS; open > 0 && Date.now() < until;) await sleep(20);
      server.closeAllConnections();
    },
  };
}
