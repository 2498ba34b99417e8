import type { OidcConfig } from '../config/identity-schema.js';
import type { Provider } from './provider.js';

let current: { settings: string; provider: Promise<Provider> } | undefined;

/** Keeps its keys over a reload that leaves `oidc` alone. A gateway with no `oidc` never loads the libraries. */
export function providerFor(oidc: OidcConfig): Promise<Provider> {
  const settings = JSON.stringify(oidc);
  if (current?.settings !== settings)
    current = {
      settings,
      provider: import('./provider.js').then(({ createProvider }) => createProvider(oidc)),
    };
  return current.provider;
}
