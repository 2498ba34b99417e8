import { z } from 'zod';
import { isObject, type JsonObject } from '../../core/json.js';
import { pathText } from '../problem.js';
import { readSignIn, type SignIn } from './sign-in.js';

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const scalars = z.record(z.string(), scalar.nullable()).nullish();
const text = z.string().nullish();
const flag = z.boolean().nullish();
const names = z.array(z.string()).nullish();
const anything = z.unknown().optional();

/** The keys of every client that we read. No two clients mean different things by one of them. */
const writtenSchema = z.object({
  type: text,
  transport: text,
  transportType: text,
  disabled: flag,
  enabled: flag,
  url: text,
  httpUrl: text,
  serverUrl: text,
  headers: scalars,
  http_headers: scalars,
  env_http_headers: z.record(z.string(), z.string()).default({}),
  bearer_token_env_var: text,
  command: z.union([z.string(), z.array(scalar)]).nullish(),
  args: z.array(scalar).nullish(),
  env: scalars,
  environment: scalars,
  env_vars: z
    .array(z.union([z.string(), z.object({ name: z.string() }).transform(({ name }) => name)]))
    .default([]),
  envFile: text,
  cwd: text,
  includeTools: names,
  enabled_tools: names,
  excludeTools: names,
  disabled_tools: names,
  disabledTools: names,
  sandboxEnabled: flag,
  sandbox: anything,
  oauth: anything,
  auth: anything,
  authProviderType: anything,
  headersHelper: anything,
});
type Written = z.output<typeof writtenSchema>;

/** What the client itself acts on, wherever the server is. These stay in its entry. */
const CLIENT_KEYS = new Set([
  ...[
    'description',
    'required',
    'tools',
    'default_tools_approval_mode',
    'trust',
    'autoApprove',
    'alwaysAllow',
  ],
  ...['timeout', 'tool_timeout_sec', 'startup_timeout_sec', 'startup_timeout_ms'],
]);

type Values = Record<string, string | null>;

/** One server, whichever client described it. Its texts are still in that client's notation. */
export interface Entry {
  /** The program and its arguments. Empty for a server at a URL. */
  words: string[];
  url: string;
  isSse: boolean;
  signIn?: SignIn;
  /** Its variables or its headers. */
  values: Values;
  /** More of those, which Codex fills from variables. These are in our notation. */
  references: Values;
  cwd?: string;
  envFile?: string;
  onlyTools?: string[];
  hiddenTools: string[];
  forClient: JsonObject;
  unknownKeys: string[];
}

/** Cursor accepts a whole command line as the command. A path may hold spaces, so it is left whole. */
function wordsOf({ command, args }: Written): string[] {
  if (!command) return [];
  const isLine = typeof command === 'string' && !args?.length && /^[\w.-]+ [^"']*$/.test(command);
  return isLine ? command.trim().split(/ +/) : [command, args ?? []].flat();
}

function referencesOf(written: Written, isLocal: boolean): Values {
  const { env_vars, env_http_headers, bearer_token_env_var: token } = written;
  const pairs = isLocal ? env_vars.map((name) => [name, name] as const) : Object.entries(env_http_headers);
  return {
    ...Object.fromEntries(pairs.map(([key, variable]) => [key, `\${${variable}}`])),
    ...(token && !isLocal && { Authorization: `Bearer \${${token}}` }),
  };
}

const isOn = (setting: unknown) => Boolean(setting) && !(isObject(setting) && setting.enabled === false);

const oauthOf = ({ oauth, auth }: Written) => [oauth, auth].find(isOn);

function whyLeftOut(written: Written, { words, url, signIn }: Entry, gateway: string): string | undefined {
  if (written.disabled || written.enabled === false) return 'it is disabled';
  const isBridge = words.includes('connect') && /countersign/.test(words.join(' '));
  if (isBridge || url.startsWith(`${gateway}/`)) return 'it already goes through Countersign';
  if (written.sandboxEnabled ?? isOn(written.sandbox))
    return 'the client runs it in a sandbox, and the gateway would run it without one';
  if (words.length > 0) return undefined;
  if (!url) return 'it has no command and no url';
  if (!/^(https?:|\$|\{env:)/i.test(url)) return 'its url does not start with http:// or https://';
  const signIns = [written.authProviderType, written.headersHelper, !signIn && oauthOf(written)];
  return signIns.some(isOn) ? 'it signs in through the client' : undefined;
}

/** The entry, or why the gateway cannot take this server. */
export function readEntry(given: unknown, gateway: string): Entry | string {
  const { data: written, error } = writtenSchema.safeParse(given);
  if (!written) return `its ${pathText(error.issues[0]?.path ?? []) || 'entry'} has the wrong type`;
  const words = wordsOf(written);
  const isLocal = words.length > 0;
  const url = written.httpUrl ?? written.url ?? written.serverUrl ?? '';
  const type = written.httpUrl
    ? 'http'
    : (written.type ?? written.transport ?? written.transportType ?? 'remote');
  const others = Object.entries(given as JsonObject).filter(
    ([key]) => !Object.hasOwn(writtenSchema.shape, key),
  );
  const forClient = Object.fromEntries(others.filter(([key]) => CLIENT_KEYS.has(key)));
  // Copilot lists the tools to offer under `tools`. Codex has a table of approval settings there.
  const offered = names.safeParse(forClient.tools).data;
  const entry = {
    words,
    url,
    // Told only "remote", clients try both transports.
    isSse: type === 'remote' ? /\/sse\/?(\?|$)/.test(url) : /^sse$/i.test(type),
    signIn: isLocal ? undefined : readSignIn(oauthOf(written)),
    values: isLocal
      ? { ...written.env, ...written.environment }
      : { ...written.headers, ...written.http_headers },
    references: referencesOf(written, isLocal),
    cwd: written.cwd ?? undefined,
    envFile: written.envFile ?? undefined,
    onlyTools:
      written.includeTools ??
      written.enabled_tools ??
      (offered?.includes('*') ? undefined : offered) ??
      undefined,
    hiddenTools: [written.excludeTools, written.disabled_tools, written.disabledTools].flatMap(
      (list) => list ?? [],
    ),
    forClient,
    unknownKeys: others.map(([key]) => key).filter((key) => !CLIENT_KEYS.has(key)),
  };
  return whyLeftOut(written, entry, gateway) ?? entry;
}
