import { loginUrl, type OAuthServer } from '../../config/oauth.js';
import type { Config } from '../../config/schema.js';
import type { Holder } from '../../core/accounts.js';
import { shellWord, shorten } from '../../core/text.js';
import type { Bearer } from '../http/endpoint.js';
import { after, notSent, type WireReply } from '../wire.js';
import { OAuthProblem } from './outside.js';
import { withoutTokens } from './quoted-tokens.js';
import { loadProvider } from './stored.js';
import type { Need, Token, TokenSource } from './tokens.js';

const WATCH_MS = 2000;

interface AccessParts {
  server: OAuthServer;
  holder: Holder;
  tokens?: TokenSource;
  config: () => Config;
  /** Whether a client would like to hear that the account has been connected. */
  isAwaited(): boolean;
  /** A refused token says nothing about the server, so the next one may be tried at once. */
  onRefused(): void;
  /** Another account is in use, or none. Nothing that the server told the last one holds for it. */
  onAccountChanged(): void;
}

/** Keeps one target's requests supplied with its account's token. */
export class Access implements Bearer {
  private token?: Token;
  private isMissing = false;
  private challenge?: { status: number; header?: string };
  private watching?: NodeJS.Timeout;

  constructor(private readonly parts: AccessParts) {}

  get authorization(): string | undefined {
    return this.token && `Bearer ${this.token.access}`;
  }

  /** The reply for a request that met HTTP 401 or 403. */
  refused(status: number, header: string | undefined): WireReply {
    this.challenge = { status, header };
    return notSent(
      `it refused the account's token (HTTP ${status}); check what the account may do there`,
      'credentials',
    );
  }

  /** Makes `attempt` with a token, and once more with a new one only if the server turned the first away unread. */
  async around(attempt: () => Promise<WireReply>, isClaimed: boolean): Promise<WireReply> {
    let refused: string | undefined;
    for (;;) {
      const used = await this.load({ refused, isClaimed });
      if ('kind' in used) return used;
      const reply = withoutTokens(await attempt(), [used.access, this.token?.access]);
      if (reply.kind !== 'not_sent' || reply.code !== 'credentials') return reply;
      this.parts.onRefused();
      const ending = await this.afterRefusal(reply, refused === undefined).catch(() => reply);
      if (ending) return ending;
      refused = used.access;
    }
  }

  /** Gives nothing if a new token may help. */
  private async afterRefusal(reply: WireReply, isFirst: boolean): Promise<WireReply | undefined> {
    const { server, holder, tokens } = this.parts;
    const { status, header } = this.challenge ?? {};
    const { readChallenge, scopesIn } = await loadProvider();
    const { error, scope } = readChallenge(header);
    const byPerson = server.oauth.grant === 'authorization_code';
    if (error !== 'insufficient_scope') {
      if (status !== 401) return reply;
      if (isFirst) return undefined;
      return byPerson ? this.signIn('it refuses even a renewed token') : reply;
    }
    const scopes = scopesIn(scope).filter((each) => /^[!-~]{1,200}$/.test(each));
    const named = shorten(scopes.join(' '), 200) || 'that it does not name';
    // Nobody is asked for consent to a client's own scopes, so those in the config are its limit.
    const mayGrow = byPerson || (isFirst && server.oauth.scopes === undefined);
    if (!mayGrow || !(await tokens?.want(server, holder, scopes)))
      return notSent(`it wants a scope that the account was not given (${named})`, 'credentials');
    return byPerson ? this.signIn(`it needs a sign-in that grants more (${named})`) : undefined;
  }

  private async load(need: Need = {}): Promise<Token | WireReply> {
    const { server, holder, tokens } = this.parts;
    if (!tokens) return notSent('this process has no ledger to keep its tokens in');
    let found;
    try {
      found = await tokens.tokenOf(server, holder, need);
    } catch (error) {
      const cause =
        error instanceof OAuthProblem ? error.message : 'its token could not be read from the ledger';
      return notSent(cause, 'unreachable');
    }
    const token = 'missing' in found ? undefined : found;
    const changed = (this.token !== undefined || this.isMissing) && this.token?.account !== token?.account;
    this.token = token;
    this.isMissing = token === undefined;
    if (changed) this.parts.onAccountChanged();
    this.watch();
    return 'missing' in found ? this.signIn(found.missing) : found;
  }

  /** The sign-in may end on any node, and a client that was shown no tools makes no call that would find out. */
  watch(): void {
    if (this.watching || !this.isMissing || !this.parts.isAwaited()) return;
    this.watching = after(WATCH_MS, () => {
      const looking = this.parts.isAwaited() ? this.load() : Promise.resolve();
      void looking.then(() => {
        this.watching = undefined;
        this.watch();
      });
    }).unref();
  }

  private signIn(why: string): WireReply {
    const { server, holder, config } = this.parts;
    const agent = holder.type === 'agent' && config().agents ? ` --agent ${shellWord(holder.name)}` : '';
    const command = `, or run \`countersign login ${shellWord(server.name)}${agent}\``;
    const link = loginUrl(config(), server.name, holder);
    const step =
      holder.type === 'user'
        ? `The user must open ${link} and sign in`
        : `An approver must open ${link} and connect it${command}`;
    return notSent(`${why}. ${step}`, 'sign_in');
  }
}
