import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer, request as forward } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';

/** A self-signed certificate for `names`, as `name.crt` and `name.key` in the folder. */
export function makeCertificate(folder, name, names = [name]) {
  const [certFile, keyFile] = ['crt', 'key'].map((extension) => join(folder, `${name}.${extension}`));
  const request = 'req -x509 -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -nodes -days 1'.split(' ');
  const subject = ['-subj', `/CN=${name}`, '-addext', `subjectAltName=${names.map((each) => `DNS:${each}`)}`];
  execFileSync('openssl', [...request, ...subject, '-keyout', keyFile, '-out', certFile], {
    stdio: 'ignore',
  });
  return { certFile, keyFile, cert: readFileSync(certFile), key: readFileSync(keyFile) };
}

/** A proxy on loopback, for which every host name means loopback. `refuse` gives a status for a tunnel it denies. */
export async function startProxy({ refuse = (_request) => 0 } = {}) {
  const seen = [];
  const sockets = new Set();
  const note = ({ method, url, headers }) =>
    seen.push({ method, url, authorization: headers['proxy-authorization'] });
  const server = createServer((request, response) => {
    note(request);
    const { port, pathname, search } = new URL(request.url);
    const { method, headers } = request;
    const onward = forward(
      { host: '127.0.0.1', port, path: pathname + search, method, headers, agent: false },
      (answer) => {
        response.writeHead(answer.statusCode, answer.headers).flushHeaders();
        answer.pipe(response);
      },
    );
    response.on('close', () => onward.destroy());
    request.pipe(onward.on('error', () => response.destroy()));
  });
  server.on('connection', (socket) => sockets.add(socket.on('error', () => {})));
  server.on('connect', (request, client) => {
    note(request);
    const status = refuse(request);
    if (status) return client.end(`HTTP/1.1 ${status} Refused\r\n\r\n`);
    const onward = connect(Number(request.url.split(':').at(-1)), '127.0.0.1', () => {
      client.write('HTTP/1.1 200 Connection established\r\n\r\n');
      client.pipe(onward).pipe(client);
    });
    onward.on('error', () => client.destroy());
    client.on('close', () => onward.destroy());
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return {
    address: `127.0.0.1:${server.address().port}`,
    seen,
    stop() {
      server.close();
      for (const socket of sockets) socket.destroy();
    },
  };
}
