import { z } from 'zod';

const text = z.string().optional();
const scopes = z.union([z.array(z.string()), z.string().transform((all) => all.split(/\s+/))]).optional();

/** The `oauth` of Claude Code, Gemini CLI and opencode, and the `auth` of Cursor. */
const signInSchema = z.union([
  z.literal(true).transform(() => ({})),
  z
    .strictObject({
      clientId: text,
      CLIENT_ID: text,
      clientSecret: text,
      CLIENT_SECRET: text,
      scope: scopes,
      scopes,
      // The gateway has a redirect URI of its own.
      ...Object.fromEntries(
        ['enabled', 'callbackPort', 'redirectUri'].map((key) => [key, z.unknown().optional()]),
      ),
    })
    .transform((given) => ({
      client_id: given.clientId ?? given.CLIENT_ID,
      client_secret: given.clientSecret ?? given.CLIENT_SECRET,
      scopes: (given.scopes ?? given.scope)?.filter(Boolean),
    })),
]);

export interface SignIn {
  client_id?: string;
  client_secret?: string;
  scopes?: string[];
}

/** Undefined for settings that the gateway has no equal of, such as endpoints that are given by hand. */
export const readSignIn = (given: unknown): SignIn | undefined => signInSchema.safeParse(given).data;
