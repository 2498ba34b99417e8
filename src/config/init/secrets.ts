import { parse as parseEnv } from 'dotenv';

const SECRET_NAME =
  /token|secret|pass|pwd|key|auth|bearer|credential|cookie|session|dsn|(^|[^a-z])(pat|pin)($|[^a-z])/i;
const CARRIES_SECRET = /:\/\/[^/\s]*@|:\/\/\S*[?#]\S|\b(bearer|basic) \S|^[\w-]+: ?[^\s/\\\d]/i;
const PLAIN_SETTING = /^(|[a-z]{1,12}|True|False|DEBUG|INFO|WARN|ERROR|\d{1,5}|(~|\.{0,2})\/[\w./ -]*)$/;
const REFERENCE = /\$\{[^}]*\}/g;

/** Such as `boost:mcp`, which would else pass for a header. */
const MCP_SUBCOMMAND = /^([a-z]+:mcp|mcp:(serve|server|start|stdio))$/;
const IMAGE = /^[a-z\d][a-z\d._-]*(:\d+)?(\/[a-z\d._-]+)*(:\w[\w.-]*)?(@sha256:[\da-f]{64})?$/;
/** The flags of `docker run` that take no value. */
const SWITCH =
  /^(-[ditPq]+|--(rm|init|interactive|tty|detach|privileged|read-only|quiet|publish-all|sig-proxy|no-healthcheck|oom-kill-disable|disable-content-trust|use-api-socket)|-.*=.*)$/s;

const looksRandom = (text: string): boolean =>
  text.split(/[^\w+-]/).some((word) => word.length >= 20 && /\d/.test(word) && /[a-z]/i.test(word));

/** Which argument of `docker run` is the image, whose tag or digest can look like a secret. */
export function imageIn(args: string[], command: string): number | undefined {
  const run = args.indexOf('run');
  const isDocker = [command, ...args.slice(0, run)].some((word) =>
    /(^|[/\\])(docker|podman|nerdctl)(\.exe)?$/i.test(word),
  );
  if (run < 0 || !isDocker) return undefined;
  let at = run + 1;
  while (args[at]?.startsWith('-')) at += SWITCH.test(args[at] ?? '') ? 1 : 2;
  return IMAGE.test(args[at] ?? '') ? at : undefined;
}

const isPath = (text: string): boolean => /^(~|\.{0,2})\/|^[a-z]:\\/i.test(text);

/** What is left when the references to variables, which hold no secret themselves, are taken out. */
const literalPart = (text: string): string =>
  text.replace(REFERENCE, (each) => /:-(.*)\}/s.exec(each)?.[1] ?? '');

const onlyRefers = (text: string): boolean =>
  text.includes('${') && /^([\w-]+[:=] ?)?((bearer|basic|token) )?$/i.test(literalPart(text));

/** A variable or a header counts as secret unless it is plainly a setting. */
export function isSecretValue(name: string, value: string): boolean {
  if (value === '' || onlyRefers(value)) return false;
  return SECRET_NAME.test(name) || !PLAIN_SETTING.test(literalPart(value));
}

/** An argument or a URL counts as secret by its look, or by the flag before it. */
export function isSecretArgument(argument: string, previous = ''): boolean {
  if (onlyRefers(argument) || MCP_SUBCOMMAND.test(argument)) return false;
  const text = literalPart(argument);
  if (/^(-H|--headers?)$/.test(previous)) return true;
  if (/^-[^=]*$/.test(previous) && SECRET_NAME.test(previous) && !text.startsWith('--')) return true;
  const names = [...text.matchAll(/([\w.-]+)["']?\s*(?:=|(?<=["']\s*):)\s*\S/g)].map(
    ([, name]) => name ?? '',
  );
  if (
    names.some((name) => SECRET_NAME.test(name)) ||
    /\s--?[\w-]*(token|secret|pass|key)[\w-]* \S/i.test(text)
  )
    return true;
  return !isPath(text) && (CARRIES_SECRET.test(text) || looksRandom(text));
}

/** The line of an env file that reads back as exactly this value, if there is one. */
export const envLine = (name: string, value: string): string | undefined =>
  ["'", '`', '"']
    .map((quote) => `${name}=${quote}${value}${quote}`)
    .find((line) => parseEnv(line)[name] === value);
