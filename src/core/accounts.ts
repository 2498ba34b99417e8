/** How long a person has, from the link to the provider's last page. */
export const SIGN_IN_MS = 10 * 60_000;

/** Whose account at an upstream it is. */
export type Holder = { type: 'user' | 'agent'; name: string } | { type: 'gateway'; name: null };

/** An account at an upstream, with none of its secrets. */
export interface AccountView {
  server: string;
  holder: Holder;
  state: 'connected' | 'needs_sign_in';
  /** Why a sign-in is needed, if there has been one before. */
  problem: string | null;
  scopes: string[];
  connected_at: string | null;
  connected_by: string | null;
}

export const holderText = ({ type, name }: Holder): string =>
  type === 'gateway' ? 'the gateway' : `the ${type} ${name}`;

/** Names an account. With neither `agent` nor `user`: the gateway's, the caller's own, or the only agent's. */
export interface AccountChoice {
  server: string;
  agent?: string;
  user?: string;
}

export interface LoginView {
  server: string;
  holder: Holder;
  url: string;
}

export interface LogoutView {
  server: string;
  holder: Holder;
  /** The provider confirmed that the tokens are void. The gateway has forgotten them in any case. */
  revoked: boolean;
}

export const isSameHolder = (a: Holder, b: Holder): boolean => a.type === b.type && a.name === b.name;
