import { pino } from 'pino';

/**
 * The upstream layer and its accounts, on a real ledger in `state`, with no gateway. `product` holds `configSchema`,
 * `openLedger`, `createAccounts` and `createUpstreams`, from src/ or from dist/.
 */
export async function openOAuthClient(product, settings) {
  const logs = [];
  const logger = pino({ level: 'trace' }, { write: (line) => logs.push(line) });
  let current = product.configSchema.parse(settings);
  const config = () => current;
  const ledger = await product.openLedger({ config: current, logger });
  const accounts = product.createAccounts({ secrets: ledger.secrets, config, logger });
  const upstreams = product.createUpstreams({ config, logger, tokens: accounts });
  const route = { server: current.servers[0].name, agent: 'local' };
  const holder = { type: 'agent', name: route.agent };
  const begin = () => accounts.begin(current.servers[0], holder, 'admin');
  return {
    ledger,
    accounts,
    upstreams,
    route,
    logs,
    begin,
    call: (tool, args = {}, options = {}) => upstreams.callTool(route, { tool, args }, options),
    /** `walk` takes the provider's address, and gives the one that the browser is sent back to. */
    async signIn(walk) {
      const begun = await begin();
      if (!begun.ok) return begun;
      const back = new URL(await walk(begun.value.url));
      return accounts.finish(Object.fromEntries(back.searchParams), begun.value.browser);
    },
    signOut: () => accounts.disconnect({ server: route.server, holder, by: 'admin' }),
    change(more) {
      current = product.configSchema.parse({ ...settings, ...more });
      upstreams.reconfigure();
    },
    async close() {
      await upstreams.close();
      await ledger.close();
    },
  };
}
