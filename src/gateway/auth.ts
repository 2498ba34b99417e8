import type { Request, RequestHandler, Response } from 'express';
import type { Config } from '../config/schema.js';
import { Fault, refuse, type Result } from '../core/result.js';
import type { Approver, Gate, Principal } from '../service/gate.js';
import { isLoopback } from './hosts.js';
import { sendRefusal } from './problem.js';
import { challengeFor } from './sign-in/protected-resource.js';

const principals = new WeakMap<Response, Principal>();

/** Who is calling, in a handler behind `authenticate`. */
export function principalOf(res: Response): Principal {
  const principal = principals.get(res);
  if (!principal) throw new Fault('invariant', 'A handler that needs a caller ran before authentication.');
  return principal;
}

export const bearerOf = (req: Pick<Request, 'headers'>): string | undefined =>
  /^bearer +(.+)$/i.exec(req.headers.authorization ?? '')?.[1];

export interface AuthParts {
  gate: Gate;
  config: () => Config;
  /** The approver behind a sign-in cookie; undefined when there is no cookie. */
  approverOf?: (req: Request) => Promise<Result<Approver> | undefined>;
}

async function identify(req: Request, { gate, config, approverOf }: AuthParts): Promise<Result<Principal>> {
  const from = { loopback: isLoopback(req, config()) };
  const { authorization } = req.headers;
  if (authorization === undefined) return (await approverOf?.(req)) ?? gate.authenticate(undefined, from);
  const token = bearerOf(req);
  if (token === undefined)
    return refuse('unauthenticated', 'Send the token as "Authorization: Bearer TOKEN".');
  return gate.authenticate(token, from);
}

/** Lets through only a known caller of the given sort. It runs before any body is read. */
export const authenticate =
  (parts: AuthParts, sort: Principal['type'] | 'either'): RequestHandler =>
  async (req, res, next) => {
    const found = await identify(req, parts);
    if (!found.ok) {
      const challenge =
        found.code === 'unauthenticated' && sort !== 'approver' && challengeFor(req, parts.config());
      if (challenge) res.setHeader('www-authenticate', challenge);
      sendRefusal(res, found);
    } else if (sort === 'either' || found.value.type === sort) {
      principals.set(res, found.value);
      next();
    } else if (sort === 'approver' && req.headers.authorization === undefined) {
      sendRefusal(res, refuse('unauthenticated', "This needs an approver's token."));
    } else {
      const message = `This is for an ${sort}, and the caller is the ${found.value.type} ${found.value.name}.`;
      sendRefusal(res, refuse('forbidden', message));
    }
  };
