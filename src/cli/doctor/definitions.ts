import type { Config } from '../../config/schema.js';
import { upstreamServers } from '../../config/servers.js';
import { definitionsOf, listKeyOf } from '../../config/tool-lists.js';
import { believe, differences, type Listing } from '../../core/definitions.js';
import type { Ledger } from '../../ledger/ledger.js';

/** By server, what has been accepted of the list that this agent gets. */
export async function readAccepted(ledger: Ledger, config: Config, agent: string) {
  const accepted = new Map<string, Listing>();
  for (const { name: server } of upstreamServers(config)) {
    const listing = await ledger.acceptedListing(listKeyOf(config, { server, agent }));
    if (listing) accepted.set(server, listing);
  }
  return accepted;
}

/** What a gateway would believe of this list. Nothing is recorded. */
export function compareListing(config: Config, server: string, offered: Listing, accepted = offered) {
  const mode = definitionsOf(config, server);
  const changes = mode === 'trust' ? [] : differences(accepted, offered);
  return {
    believed: believe(mode, accepted, offered),
    changed: changes.map(({ tool }) => tool ?? "the server's name"),
  };
}
