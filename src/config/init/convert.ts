import { homedir } from 'node:os';
import { basename, resolve, sep } from 'node:path';
import { z } from 'zod';
import type { JsonObject } from '../../core/json.js';
import { pathText } from '../problem.js';
import type { ClientFile } from './client-file.js';
import { isSecretArgument, isSecretValue } from './secrets.js';

const scalar = z.union([z.string(), z.number(), z.boolean()]).transform(String);
const scalars = z.record(z.string(), scalar.nullable()).default({});

const entrySchema = z.object({
  type: z.string().optional(),
  disabled: z.boolean().optional(),
  url: z.string().optional(),
  headers: scalars,
  command: z.string().optional(),
  args: z.array(scalar).default([]),
  env: scalars,
  envFile: z.string().optional(),
  cwd: z.string().optional(),
  oauth: z.unknown().optional(),
  auth: z.unknown().optional(),
  headersHelper: z.unknown().optional(),
});
type Entry = z.output<typeof entrySchema>;

interface Conversion {
  /** For the `servers` section. */
  servers: (JsonObject & { name: string })[];
  /** The values that were taken out, by the variable that now stands for each. */
  secrets: Map<string, string>;
  notes: string[];
}

const variableName = (...words: string[]): string =>
  words
    .join('_')
    .toUpperCase()
    .replace(/[^A-Z\d]+/g, '_')
    .replace(/^(?=\d)/, '_');

function whyLeftOut(entry: Entry, gateway: string): string | undefined {
  if (entry.disabled) return 'it is disabled';
  const isBridge =
    entry.args.includes('connect') && /countersign/.test([entry.command, ...entry.args].join(' '));
  if (isBridge || entry.url?.startsWith(`${gateway}/`)) return 'it already goes through Countersign';
  if (entry.command) return undefined;
  if (!entry.url) return 'it has no command and no url';
  const isSse = entry.type === undefined ? /\/sse\/?(\?|$)/.test(entry.url) : /^sse$/i.test(entry.type);
  if (isSse || !/^(https?:|\$\{)/i.test(entry.url))
    return 'the gateway speaks stdio and Streamable HTTP only';
  return (entry.oauth ?? entry.auth ?? entry.headersHelper) ? 'it signs in through the client' : undefined;
}

/** Turns the clients' `${env:X}`, `${input:x}` and `${workspaceFolder}` into what the config reads. */
function translate(text: string, workspace: string, ownVariables: JsonObject): string {
  const fixed = new Map([
    ['workspaceFolder', workspace],
    ['workspaceRoot', workspace],
    ['workspaceFolderBasename', basename(workspace)],
    ['userHome', homedir()],
    ['pathSeparator', sep],
    ['/', sep],
  ]);
  return text.replace(/\$\{([^}]*)\}/g, (reference, inside: string) => {
    const [, scheme, name = ''] = /^(env|input|config):(?!-)(.+)$/s.exec(inside) ?? [];
    if (scheme) return `\${${scheme === 'env' && /^[A-Za-z_]\w*$/.test(name) ? name : variableName(name)}}`;
    // Bridges such as mcp-remote fill an argument from their own variables.
    const isOurs = /^[A-Za-z_]\w*(:-.*)?$/s.test(inside) && !Object.hasOwn(ownVariables, inside);
    return fixed.get(inside) ?? (isOurs ? reference : `$${reference}`);
  });
}

/** Cursor accepts a whole command line as the command. A path may hold spaces, so it is left whole. */
const commandLine = (command: string, args: string[]): string[] =>
  args.length === 0 && /^[\w.-]+ [^"']*$/.test(command) ? command.trim().split(/ +/) : [command, ...args];

function convertEntry(
  name: string,
  entry: Entry,
  client: ClientFile,
  folder: string,
  secrets: Conversion['secrets'],
) {
  const carry = (
    written: string,
    label: string,
    isSecret: (text: string) => boolean,
    own: JsonObject = {},
  ) => {
    const text = translate(written, client.workspace, own);
    if (!isSecret(text)) return text;
    // The parts between references move out; the references stay, to be filled in as before.
    const stash = (part: string) => {
      let variable = variableName(name, label);
      for (let copy = 2; secrets.has(variable); copy++) variable = variableName(name, label, String(copy));
      secrets.set(variable, part.replaceAll('$${', '${'));
      return `\${${variable}}`;
    };
    const moveOut = (part: string, at: number) => {
      if (at % 2 === 0) return part && stash(part);
      const [, variable, fallback] = /^\$\{(\w+):-(.+)\}$/s.exec(part) ?? [];
      if (variable === undefined || fallback === undefined) return part;
      secrets.set(variable, fallback);
      return `\${${variable}}`;
    };
    return text
      .split(/((?<!\$)\$\{[^}]*\})/)
      .map(moveOut)
      .join('');
  };
  const carryAll = (values: Entry['env']) => {
    const carried = Object.entries(values).flatMap(([key, value]) =>
      value === null ? [] : [[key, carry(value, key, (text) => isSecretValue(key, text))] as const],
    );
    return carried.length ? Object.fromEntries(carried) : undefined;
  };

  if (!entry.command) {
    return {
      name,
      base_url: carry(entry.url ?? '', 'url', isSecretArgument),
      headers: carryAll(entry.headers),
    };
  }
  const [command = '', ...words] = commandLine(entry.command, entry.args);
  const args = words.map((word, at) =>
    carry(word, `arg_${at + 1}`, (text) => isSecretArgument(text, words[at - 1]), entry.env),
  );
  const written = translate(entry.cwd ?? '.', client.workspace, {});
  const cwd = /^(~|\$\{)/.test(written) ? written : resolve(client.workspace, written);
  return {
    name,
    command: translate(command, client.workspace, {}),
    args: args.length ? args : undefined,
    env: carryAll(entry.env),
    cwd: cwd === folder ? undefined : cwd,
  };
}

/** The client's servers as the config lists them, for a config in `folder` and a gateway at `gateway`. */
export function convertServers(client: ClientFile, folder: string, gateway: string): Conversion {
  const conversion: Conversion = { servers: [], secrets: new Map(), notes: [...client.notes] };
  const entries = new Map(client.sections.flatMap(({ servers }) => Object.entries(servers)));
  for (const [name, written] of entries) {
    const { data: entry, error } = entrySchema.safeParse(written);
    const cause = entry
      ? whyLeftOut(entry, gateway)
      : `its ${pathText(error.issues[0]?.path ?? []) || 'entry'} has the wrong type`;
    if (!entry || cause) {
      conversion.notes.push(`"${name}" is left out, because ${cause}. Keep its entry as it is.`);
      continue;
    }
    conversion.servers.push(convertEntry(name, entry, client, folder, conversion.secrets));
    if (entry.envFile) {
      conversion.notes.push(
        `"${name}" read variables from ${entry.envFile}. List those it needs under its env.`,
      );
    }
  }
  return conversion;
}
