import { resolve } from 'node:path';
import type { JsonObject } from '../../core/json.js';
import { shellWord } from '../../core/text.js';
import type { ClientFile } from './client-file.js';
import { type Entry, readEntry } from './entry.js';
import { translate } from './notation.js';
import { SecretStore } from './secret-store.js';
import { imageIn, isSecretArgument, isSecretValue } from './secrets.js';

interface Conversion {
  /** For the `servers` and `tools` sections. */
  servers: (JsonObject & { name: string })[];
  tools: JsonObject[];
  /** By server, the settings that stay in the client's entry. */
  forClient: Map<string, JsonObject>;
  /** The values that were taken out, by the variable that now stands for each. */
  secrets: Map<string, string>;
  notes: string[];
}

/** Where the config will be, where the gateway will listen, and the variables that init runs with. */
interface Setting {
  folder: string;
  gateway: string;
  env: NodeJS.ProcessEnv;
}

function serverOf(
  name: string,
  entry: Entry,
  client: ClientFile,
  { folder, env }: Setting,
  store: SecretStore,
) {
  const carry = (written: string, label: string, isSecret: (text: string) => boolean, own?: string[]) => {
    const text = translate(written, client, env, own);
    return isSecret(text) ? store.moveOut(text, name, label) : text;
  };
  const given = Object.entries(entry.values).flatMap(([key, value]) =>
    value === null ? [] : [[key, carry(value, key, (text) => isSecretValue(key, text))] as const],
  );
  const [command, ...words] = entry.words;
  const { references } = entry;
  const all = command
    ? { ...references, ...Object.fromEntries(given) }
    : { ...Object.fromEntries(given), ...references };
  const values = Object.keys(all).length ? all : undefined;
  if (command === undefined) {
    const base_url = carry(entry.url, 'url', isSecretArgument);
    const { signIn } = entry;
    const oauth = signIn && {
      ...signIn,
      client_id: signIn.client_id && translate(signIn.client_id, client, env),
      client_secret: signIn.client_secret && carry(signIn.client_secret, 'client_secret', () => true),
    };
    return { name, transport: entry.isSse ? 'sse' : undefined, base_url, headers: values, oauth };
  }

  const own = given.filter(([key, value]) => value !== `\${${key}}`).map(([key]) => key);
  const image = imageIn(words, command);
  const args = words.map((word, at) =>
    carry(word, `arg_${at + 1}`, (text) => at !== image && isSecretArgument(text, words[at - 1]), own),
  );
  const written = translate(entry.cwd ?? '.', client, env);
  const cwd = /^(~|\$\{)/.test(written) ? written : resolve(client.workspace, written);
  return {
    name,
    command: carry(command, 'command', (text) => /\s/.test(text) && isSecretArgument(text)),
    args: args.length ? args : undefined,
    env: values,
    cwd: cwd === folder ? undefined : cwd,
  };
}

const asGlob = (name: string) => name.replace(/[*?[]/g, '[$&]');

/** Later entries win, so a tool on both lists is hidden, as it is in the clients. */
function toolsOf(name: string, { onlyTools, hiddenTools }: Entry): JsonObject[] {
  const server = asGlob(name);
  // Gemini lets a name be followed by its arguments in brackets.
  const entry = (tools: string[], hide: boolean) =>
    tools.length ? [{ match: { server, tool: tools.map((tool) => tool.replace(/\(.*/s, '')) }, hide }] : [];
  return [
    ...(onlyTools ? [{ match: { server }, hide: true }, ...entry(onlyTools, false)] : []),
    ...entry(hiddenTools, true),
  ];
}

function notesOnSignIn(name: string, { signIn, url, words, values, references }: Entry, gateway: string) {
  const login = `run \`countersign login ${shellWord(name)}\` once the gateway is up`;
  const isHosted = words.length === 0 && /^https:/i.test(url);
  if (signIn?.client_id)
    return [
      `"${name}" signs in with OAuth. Add the redirect URI ${gateway}/oauth/callback to its client, and ${login}.`,
    ];
  if (signIn) return [`"${name}" signs in with OAuth: ${login}.`];
  return isHosted && Object.keys({ ...values, ...references }).length === 0
    ? [`If you sign in to "${name}" through a browser, add \`oauth: {}\` to its entry, and ${login}.`]
    : [];
}

function notesOn(name: string, { envFile, unknownKeys, onlyTools, hiddenTools }: Entry): string[] {
  return [
    envFile && `"${name}" read variables from ${envFile}. List those it needs under its env.`,
    (onlyTools ?? hiddenTools[0]) &&
      `"${name}" offered only some of its tools. The config's \`tools\` hide the others.`,
    unknownKeys.length > 0 && `"${name}" has settings that are not carried over: ${unknownKeys.join(', ')}.`,
  ].filter((note) => typeof note === 'string');
}

/** The client's servers as the config lists them. */
export function convertServers(client: ClientFile, setting: Setting): Conversion {
  const entries = new Map(client.sections.flatMap(({ servers }) => Object.entries(servers)));
  const store = new SecretStore(JSON.stringify([...entries.values()]), setting.env);
  const { servers, tools, forClient, notes }: Omit<Conversion, 'secrets'> = {
    servers: [],
    tools: [],
    forClient: new Map(),
    notes: [...client.notes],
  };
  for (const [name, written] of entries) {
    const entry = client.whyOff(name) ?? readEntry(written, setting.gateway);
    if (typeof entry === 'string') {
      notes.push(`"${name}" is left out, because ${entry}. Keep its entry as it is.`);
      continue;
    }
    servers.push({ ...serverOf(name, entry, client, setting, store), definitions: 'pinned' });
    tools.push(...toolsOf(name, entry));
    forClient.set(name, entry.forClient);
    notes.push(...notesOn(name, entry), ...notesOnSignIn(name, entry, setting.gateway));
  }
  return { servers, tools, forClient, secrets: store.values, notes: [...notes, ...store.notes] };
}
