import { spawnCli, until } from './gateway.js';

/** Signs `user` in to the dashboard with no browser, and gives REST as that page would call it. */
export async function dashboardAs(idp, gateway, user: string) {
  const browser = idp.browser(user);
  const { url, body } = await browser.visit(`${gateway.url}/sign-in/dashboard`, {
    stopAt: `${gateway.url}/#/`,
  });
  const proof = /#\/signed-in\/([\w-]+)/.exec(url)?.[1];
  if (!proof) throw new Error(body);
  const headers = { cookie: browser.cookie(), 'x-countersign-csrf': proof };
  const send = (method: string, path: string, content?: object) =>
    gateway.as().send(method, path, content, headers);
  return {
    headers,
    send,
    get: (path: string) => send('GET', path),
    approve: (id: string) => send('POST', `/v1/actions/${id}/approve`, {}),
  };
}

/** Starts `countersign login`, and gives the link that it prints. */
export async function startLogin(env: object) {
  const run = spawnCli(['login'], { env });
  return { ...run, link: await until(() => /http\S+challenge=\w{64}/.exec(run.output.stderr)?.[0]) };
}
