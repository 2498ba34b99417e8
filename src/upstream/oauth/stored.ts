import type { OAuthServer } from '../../config/oauth.js';
import type { Holder } from '../../core/accounts.js';
import { hashJson } from '../../core/hash.js';
import type { Secrets } from '../../ledger/secrets/secrets.js';
import { shownAddress } from './addresses.js';
import { OAuthProblem } from './outside.js';
import type { Terms, Tokens } from './provider.js';

export interface Account {
  /** New with each sign-in. */
  id: string;
  /** The server's settings at that time. */
  settings: string;
  connectedAt: number;
  connectedBy: string | null;
  /** Absent once the provider has ended the grant, and before client credentials are first used. */
  grant?: Terms & { tokens: Tokens };
  /** Why the last renewal failed. */
  problem?: string;
}

export const loadProvider = () => import('./provider.js');

export const accountName = (server: string, { type, name }: Holder): string =>
  JSON.stringify([server, type, name]);

/** A token is never sent to another address than the one that it was got for. */
export const settingsOf = ({ base_url, oauth: { grant, client_id, issuer, scopes } }: OAuthServer): string =>
  hashJson([
    base_url,
    grant,
    client_id ?? null,
    issuer ?? null,
    (grant === 'client_credentials' && scopes) || null,
  ]);

export type Kept = ReturnType<typeof keptIn>;

export function keptIn(secrets: Secrets) {
  const issuers = secrets.of<string>('issuer');
  const clientName = ({ name, oauth }: OAuthServer) => JSON.stringify([name, oauth.client_id]);
  const isUnpinned = ({ oauth }: OAuthServer) => oauth.client_id !== undefined && oauth.issuer === undefined;
  return {
    accounts: secrets.of<Account>('account'),
    /** By account, the scopes that the server has asked for beyond those that it has. */
    wanted: secrets.of<string[]>('wanted'),
    /** A configured client belongs to the provider that first took it. No other is shown its secret. */
    async assertIssuer(server: OAuthServer, issuer: string): Promise<void> {
      const first = isUnpinned(server) ? (await issuers.get(clientName(server)))?.value : undefined;
      if (first === undefined || first === issuer) return;
      throw new OAuthProblem(
        `it names the provider ${shownAddress(issuer)}, and its client belongs to ${shownAddress(first)}; if it has moved, set \`oauth.issuer\``,
      );
    },
    async noteIssuer(server: OAuthServer, issuer: string): Promise<void> {
      if (isUnpinned(server)) await issuers.put(clientName(server), issuer);
    },
  };
}
