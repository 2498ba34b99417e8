import { randomBytes } from 'node:crypto';

const TOKEN_BYTES = 32;

/** The id of a request or a grant, in lower case. */
export const isId = (text: string): boolean => /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/.test(text);

export const newToken = (prefix: string): string =>
  `${prefix}_${randomBytes(TOKEN_BYTES).toString('base64url')}`;
