import { randomUUID } from 'node:crypto';
import type { RequestHandler } from 'express';
import type { Logger } from 'pino';

const PLAIN_ID = /^[\w.-]{8,64}$/;

/** Gives each exchange an id, a proxy's own if it sent one. The log never gets a header, query or body. */
export const identifyRequests =
  (logger: Logger): RequestHandler =>
  (req, res, next) => {
    const given = req.headers['x-request-id'];
    const id = typeof given === 'string' && PLAIN_ID.test(given) ? given : randomUUID();
    res.setHeader('x-request-id', id);
    res.setHeader('x-content-type-options', 'nosniff');
    if (logger.isLevelEnabled('debug')) {
      const { method, path } = req;
      const startMs = performance.now();
      res.once('close', () => {
        const ms = Math.round(performance.now() - startMs);
        const status = res.headersSent ? res.statusCode : null;
        logger.debug({ req_id: id, method, path, status, ms }, 'request');
      });
    }
    next();
  };
