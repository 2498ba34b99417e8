import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect, createSecureServer } from 'node:http2';

const PERMISSION_DENIED = 7;
const UNAUTHENTICATED = 16;

/**
 * Stands where a secured Temporal's front door would: ends mutual TLS, checks the API key, and relays gRPC.
 * With `operator: false` it refuses the operator service, which is what adds search attributes.
 */
export async function startTlsFront({ target, cert, key, apiKey, operator = true }) {
  const back = connect(`http://${target}`);
  const pem = readFileSync(cert);
  const server = createSecureServer({ cert: pem, ca: pem, key: readFileSync(key), requestCert: true });
  server.on('stream', (stream, headers) => {
    stream.on('error', () => {});
    const refuse = (status, message) => {
      const refusal = { 'grpc-status': status, 'grpc-message': message };
      stream.resume().respond({ 'content-type': 'application/grpc', ...refusal }, { endStream: true });
    };
    if (headers.authorization !== `Bearer ${apiKey}`) return refuse(UNAUTHENTICATED, 'bad key');
    if (!operator && headers[':path'].includes('.OperatorService/'))
      return refuse(PERMISSION_DENIED, 'no operator');
    const relayed = back.request({ ...headers, ':scheme': 'http' }).on('error', () => stream.close());
    let trailers = {};
    relayed.on('trailers', (received) => (trailers = received));
    relayed.on('response', (response) => {
      if ('grpc-status' in response) return stream.respond(response, { endStream: true });
      stream.respond(response, { waitForTrailers: true });
      stream.on('wantTrailers', () => stream.sendTrailers(trailers));
      relayed.pipe(stream);
    });
    stream.pipe(relayed);
  });
  server.on('session', (session) => session.unref());
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${server.address().port}`,
    close() {
      back.destroy();
      server.close();
    },
  };
}
