import { baseUrl } from '../../config/listen.js';
import type { Config } from '../../config/schema.js';

export const CALLBACK_PATH = '/oauth/callback';
export const CLIENT_METADATA_PATH = '/client-metadata.json';

/** What a provider is told of the gateway, when it registers or in its client id metadata document. */
export const clientMetadata = (config: Config) => ({
  client_name: 'Countersign',
  redirect_uris: [baseUrl(config) + CALLBACK_PATH],
  grant_types: ['authorization_code', 'refresh_token'],
  response_types: ['code'],
  application_type: baseUrl(config).startsWith('https:') ? 'web' : 'native',
  token_endpoint_auth_method: 'none',
});

/** Such a document counts only at an https:// address. */
export const clientMetadataUrl = (config: Config): string | undefined =>
  baseUrl(config).startsWith('https:') ? baseUrl(config) + CLIENT_METADATA_PATH : undefined;
