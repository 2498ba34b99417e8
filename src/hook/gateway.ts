// The hook's way to the gateway. It uses node:http, since `fetch` takes longer to load than a whole call takes.
import { existsSync, readFileSync } from 'node:fs';
import { request as httpRequest } from 'node:http';
import { dirname, join, resolve } from 'node:path';
import { STATE_FOLDER } from '../config/default-names.js';
import { nearestGateway, runningGateway, variable } from '../config/find-config.js';
import type { HookRules } from '../config/hook-schema.js';
import { messageOf } from '../core/result.js';
import type { RequestView } from '../core/views.js';
import type { Guarded } from '../workspace/places.js';
import type { Limits } from '../workspace/snapshots/index.js';

export const PUBLISHED_FILE = 'hook.json';
/** A gateway that is silent for this long counts as none. */
const SILENCE_MS = 6000;
const CHECK_EVERY_MS = 1000;

/** What a gateway leaves in its state folder for the hooks on its machine, which may not read its config's secrets. */
export interface Published extends Guarded {
  url: string;
  snapshots: Limits;
  upstreams: string[];
  /** By client server, where it has a pack file with a `hook` section. */
  rules: Record<string, HookRules>;
}

export interface Where {
  url?: string;
  state?: string;
  config?: string;
}

/** The gateway gave no answer. */
export class Unreachable extends Error {
  /** It was there, and keeping the call waiting. */
  wasHeld = false;
}

export class Refused extends Error {
  constructor(
    readonly code: string,
    message: string,
  ) {
    super(message);
  }
}

async function stateFolder({ state, config }: Where, cwd: string): Promise<string> {
  const named = state ?? (config === undefined ? variable('COUNTERSIGN_STATE') : undefined);
  const found =
    named !== undefined ? { state: named } : config === undefined ? nearestGateway(cwd) : { config };
  if ('state' in found) return resolve(found.state);
  // The YAML parser takes as long to load as all the rest.
  if (!readFileSync(found.config, 'utf8').includes('state'))
    return resolve(dirname(found.config), STATE_FOLDER);
  return (await import('../config/state-named-by.js')).stateNamedBy(found.config);
}

async function exchange(
  url: URL,
  body: unknown,
  timeoutMs: number,
): Promise<{ status: number; text: string }> {
  const send = url.protocol === 'https:' ? (await import('node:https')).request : httpRequest;
  const token = variable('COUNTERSIGN_TOKEN');
  const headers = { 'Content-Type': 'application/json', ...(token && { Authorization: `Bearer ${token}` }) };
  return new Promise((resolve, reject) => {
    const request = send(
      url,
      { method: body === undefined ? 'GET' : 'POST', headers, timeout: timeoutMs },
      (response) => {
        let text = '';
        response.setEncoding('utf8').on('error', reject);
        response.on('data', (piece: string) => (text += piece));
        response.on('end', () => resolve({ status: response.statusCode ?? 0, text }));
      },
    );
    request.on('error', reject).on('timeout', () => request.destroy(new Error('it does not answer')));
    request.end(JSON.stringify(body));
  });
}

export async function findGateway(where: Where, cwd: string) {
  const state = await stateFolder(where, cwd);
  const file = join(state, PUBLISHED_FILE);
  const published = existsSync(file) ? (JSON.parse(readFileSync(file, 'utf8')) as Published) : undefined;
  const named = where.url ?? ((where.state ?? where.config) ? undefined : variable('COUNTERSIGN_URL'));
  const url = named ?? runningGateway(state)?.url;

  async function reach(path: string, body: unknown, timeoutMs: number) {
    if (url === undefined) throw new Unreachable(`none is running from ${state}`);
    const answer = await exchange(new URL(url.replace(/\/$/, '') + path), body, timeoutMs).catch(
      (error: unknown) => Promise.reject(new Unreachable(`${url}: ${messageOf(error)}`)),
    );
    if (answer.status >= 500) throw new Unreachable(`${url} answered with status ${answer.status}`);
    return answer;
  }

  async function post(path: string, body: unknown, timeoutMs = SILENCE_MS): Promise<RequestView> {
    const { status, text } = await reach(`/v1/actions${path}`, body, timeoutMs);
    const answer = JSON.parse(text) as RequestView & { code: string; detail: string };
    if (status >= 300) throw new Refused(answer.code, answer.detail);
    return answer;
  }

  /** The gateway holds the call for as long as its config says. Meanwhile, one that is frozen is told by its silence. */
  async function submit(submission: object, until: number): Promise<RequestView> {
    const sleep = (ms: number) => new Promise((wake) => setTimeout(wake, Math.min(ms, until - Date.now())));
    const held = post('', submission, Math.max(0, until - Date.now()) + SILENCE_MS);
    const answered = held.then(
      () => true,
      () => true,
    );
    let wasHeld = false;
    try {
      while (!(await Promise.race([answered, sleep(CHECK_EVERY_MS)]))) {
        // The same call attaches to the open request, and says how it stands.
        if (Date.now() >= until) return await post('', { ...submission, wait: 1 });
        await reach('/healthz', undefined, SILENCE_MS);
        wasHeld = true;
      }
      return await held;
    } catch (error) {
      throw error instanceof Unreachable ? Object.assign(error, { wasHeld }) : error;
    }
  }

  return { state, url: url ?? published?.url, published, post, submit };
}

export type Gateway = Awaited<ReturnType<typeof findGateway>>;
