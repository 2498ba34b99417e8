import { isObject, parseJson } from '../../core/json.js';
import { createStore } from './store.js';

const PROOF_KEY = 'countersign-csrf';
const REQUEST_MS_MAX = 30_000;

/** The half of a sign-in that the page holds. It is useless without the cookie, and null when signed out. */
export const proof = createStore(localStorage.getItem(PROOF_KEY));

/** Counts the times that what is shown may have gone out of date. */
export const revision = createStore(0);
export const refresh = (): void => revision.set(revision.get() + 1);

let clockSkewMs = 0;
/** The gateway's clock decides expiry, so time left is counted by it. */
export const gatewayNow = (): number => Date.now() + clockSkewMs;

export const rereadProof = (): void => proof.set(localStorage.getItem(PROOF_KEY));

function keepProof(value: string | null): void {
  if (value === null) localStorage.removeItem(PROOF_KEY);
  else localStorage.setItem(PROOF_KEY, value);
  rereadProof();
}

async function problemOf(response: Response): Promise<Error> {
  const problem: unknown = await response.json().catch(() => undefined);
  const detail = isObject(problem) && typeof problem.detail === 'string' ? problem.detail : undefined;
  return new Error(detail ?? `The gateway answered with HTTP ${response.status}.`);
}

async function reach(path: string, init: RequestInit): Promise<Response> {
  try {
    return await fetch(path, { cache: 'no-store', signal: AbortSignal.timeout(REQUEST_MS_MAX), ...init });
  } catch (cause) {
    const advice = init.method ? ' It may still have acted: check before you try again.' : '';
    throw new Error(`The gateway did not answer.${advice}`, { cause });
  }
}

/** Paths are relative, so that the page also works under a proxy's prefix. */
export async function fetchSignedIn(path: string, init: RequestInit = {}): Promise<Response> {
  const used = proof.get();
  const headers = { 'X-Countersign-CSRF': used ?? '', 'Content-Type': 'application/json' };
  const response = await reach(path, { ...init, headers });
  const skewMs = Date.parse(response.headers.get('Date') ?? '') - Date.now();
  clockSkewMs = Math.abs(skewMs) > 5000 ? skewMs : 0;
  if (response.status === 401 && proof.get() === used) keepProof(null);
  if (!response.ok) throw await problemOf(response);
  return response;
}

export const get = async <T>(path: string): Promise<T> =>
  parseJson(await (await fetchSignedIn(path)).text()) as T;

export const getItems = async <T>(path: string): Promise<T[]> => (await get<{ items: T[] }>(path)).items;

/** For a question that needs a body, and changes nothing. */
export const read = async <T>(path: string, body: object): Promise<T> =>
  parseJson(await (await fetchSignedIn(path, { method: 'POST', body: JSON.stringify(body) })).text()) as T;

export async function send<T>(method: 'POST' | 'DELETE', path: string, body?: object): Promise<T> {
  try {
    const response = await fetchSignedIn(path, { method, body: JSON.stringify(body ?? {}), keepalive: true });
    return parseJson((await response.text()) || 'null') as T;
  } finally {
    refresh();
  }
}

export const actionPath = (id: string): string => `v1/actions/${encodeURIComponent(id)}`;

export async function signIn(by: 'session' | 'link', secret: string): Promise<void> {
  if (/[^ -~]/.test(secret)) throw new Error('That holds a character that no token has. Copy it again.');
  const headers = { Authorization: `Bearer ${secret}` };
  const response = await reach(`dashboard/${by}`, { method: 'POST', headers });
  if (!response.ok) throw await problemOf(response);
  keepProof(((await response.json()) as { csrf: string }).csrf);
}

export async function signOut(): Promise<void> {
  // Without its proof the cookie is dead, so this holds even when the gateway is down.
  await fetchSignedIn('dashboard/session', { method: 'DELETE' }).catch(() => undefined);
  keepProof(null);
}

/** Where the browser goes for single sign-on, if the gateway has it. */
export async function providerSignInUrl(): Promise<string | null> {
  const response = await reach('v1/sign-in', {});
  return response.ok ? ((await response.json()) as { dashboard: string | null }).dashboard : null;
}

/** Anyone can link to an address with a proof in it, so one that the gateway does not take changes nothing. */
export async function acceptProof(offered: string): Promise<void> {
  if ((await reach('v1/me', { headers: { 'X-Countersign-CSRF': offered } })).ok) keepProof(offered);
}
