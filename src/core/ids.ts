import { randomBytes } from 'node:crypto';

const TOKEN_BYTES = 32;

/** The id of a request or a grant, in lower case. */
export const isId = (text: string): boolean => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(text);

export const newToken = (prefix: string): string =>
  `${prefix}_${randomBytes(TOKEN_BYTES).toString('base64url')}`;

/** What to tell someone who gave only a part of an id, as git would take. */
export const whyNotWhole = (text: string): string | undefined =>
  /^[0-9a-f-]{4,35}$/i.test(text)
    ? `${text} is only a part of a request's id. Give all 36 characters, as \`countersign list\` shows them.`
    : undefined;
