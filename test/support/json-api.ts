import { once } from 'node:events';
import { createServer } from 'node:http';
import { text } from 'node:stream/consumers';

/** A local HTTP API. `answer` is given `METHOD /path` and the body, and returns the status and the JSON. */
export async function startJsonApi(answer) {
  const server = createServer(async (request, response) => {
    const body = await text(request);
    const route = `${request.method} ${request.url.split('?')[0]}`;
    const [status, json] = await answer(route, body.startsWith('{') ? JSON.parse(body) : undefined);
    response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(json));
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    url: `http://127.0.0.1:${server.address().port}`,
    close: () => server.close().closeAllConnections(),
  };
}
