import { homedir } from 'node:os';
import { basename, sep } from 'node:path';
import type { ClientFile } from './client-file.js';

/**
 * The name of a variable that init makes up. The environment wins over the env file, so a plain name such as
 * SUPABASE_URL would take whatever some shell has under it.
 */
export const ownVariable = (...words: string[]): string =>
  ['COUNTERSIGN', ...words]
    .join('_')
    .toUpperCase()
    .replace(/[^A-Z\d]+/g, '_');

const isVariable = (name: string) => /^[A-Za-z_]\w*$/.test(name);
const asText = (text: string) => text.replaceAll('${', () => '$${');

/** `${env:X}`, `${input:x}` and `${workspaceFolder}`, as most clients write them. */
function fromBraces(text: string, workspace: string, serverFills: string[]): string {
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
    if (scheme) return `\${${scheme === 'env' && isVariable(name) ? name : ownVariable(scheme, name)}}`;
    const isOurs = /^[A-Za-z_]\w*(:-.*)?$/s.test(inside) && !serverFills.includes(inside);
    return fixed.get(inside) ?? (isOurs ? reference : `$${reference}`);
  });
}

/** Gemini leaves a `$word` that names no variable as it is, so one in a password stays text. */
const withBraces = (text: string, env: NodeJS.ProcessEnv, serverFills: string[]): string =>
  text.replace(/\$([A-Za-z_]\w*)/g, (reference, name: string, at: number) => {
    const looksLikeOne = name === name.toUpperCase() && !/[A-Za-z\d]/.test(text.charAt(at - 1));
    return (looksLikeOne || Object.hasOwn(env, name)) && !serverFills.includes(name)
      ? `\${${name}}`
      : reference;
  });

const fromOpencode = (text: string): string =>
  text.replace(/\{(env|file):([^}]+)\}|\$\{/g, (found, scheme: string | undefined, name: string) => {
    if (scheme === undefined) return asText(found);
    return `\${${scheme === 'env' && isVariable(name) ? name : ownVariable(scheme, name)}}`;
  });

/**
 * Turns a client's way of naming variables into the config's. `serverFills` are left as text: bridges such as
 * mcp-remote fill an argument from their own variables.
 */
export function translate(
  text: string,
  { format, workspace }: ClientFile,
  env: NodeJS.ProcessEnv,
  serverFills: string[] = [],
): string {
  if (format === 'codex') return asText(text);
  if (format === 'opencode') return fromOpencode(text);
  return fromBraces(format === 'gemini' ? withBraces(text, env, serverFills) : text, workspace, serverFills);
}
