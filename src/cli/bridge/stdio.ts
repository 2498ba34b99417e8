import { finished } from 'node:stream/promises';
import { stringifyJson } from '../../core/json.js';
import { Fault } from '../../core/result.js';
import { visible } from '../../core/text.js';
import { failure } from '../../gateway/mcp/rpc.js';
import { CODES } from '../../upstream/codes.js';
import { splitLines } from '../../upstream/lines.js';
import { findGateway, type GatewayOptions } from '../options/find-gateway.js';
import { createForwarder } from './forward.js';

// Only a bound on this process's memory: the gateway's `limits.request_bytes` is the one that counts.
const LINE_BYTES_MAX = 256 * 1024 * 1024;

/** A gateway that is not running yet is waited for, but no wait mends a wrong address. */
function checkNamedUrl(url: string | undefined): void {
  if (!url || (URL.canParse(url) && /^https?:\/\/(?![^/]*\/(?:.*\/)?mcp(?:\/|$))/i.test(url))) return;
  throw new Fault(
    'usage',
    "COUNTERSIGN_URL or --url must be the gateway's address without /mcp, such as http://127.0.0.1:8788.",
  );
}

/** Runs until stdin ends and every request has its answer. Stdout carries JSON-RPC and nothing else. */
export async function runBridge(server: string | undefined, options: GatewayOptions): Promise<void> {
  const path = server === undefined ? '/mcp' : `/mcp/${encodeURIComponent(server)}`;
  const address = () => new URL(findGateway(options, 'agent').url.replace(/\/+$/, '') + path);
  checkNamedUrl(options.url ?? process.env.COUNTERSIGN_URL?.trim());
  const print = (text: string) => process.stdout.write(`${text.replace(/[\r\n]/g, ' ')}\n`);
  const forwarder = createForwarder({
    address,
    token: process.env.COUNTERSIGN_TOKEN?.trim(),
    print,
    warn: (text) => process.stderr.write(`${visible(text)}\n`),
  });
  const running = new Set<Promise<void>>();
  const take = splitLines(
    () => LINE_BYTES_MAX,
    (line) => {
      if (line === '') return;
      const forwarding = forwarder.forward(line).finally(() => running.delete(forwarding));
      running.add(forwarding);
    },
    () => {
      const tooLong = failure(
        CODES.invalidRequest,
        `A line is longer than ${LINE_BYTES_MAX} bytes. It was not sent.`,
      );
      print(stringifyJson({ jsonrpc: '2.0', id: null, ...tooLong }));
    },
  );
  await finished(process.stdin.on('data', take), { writable: false });
  take(Buffer.from('\n'));
  forwarder.stopListening();
  await Promise.all(running);
  await forwarder.close();
}
