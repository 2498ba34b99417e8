import { join } from 'node:path';
import express from 'express';

const SECURITY_HEADERS = {
  'Content-Security-Policy': [
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self'",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
  ].join('; '),
  'Cache-Control': 'no-cache',
  'Cross-Origin-Opener-Policy': 'same-origin',
  'Cross-Origin-Resource-Policy': 'same-origin',
  'Permissions-Policy': 'camera=(), geolocation=(), microphone=()',
  'Referrer-Policy': 'same-origin',
  'X-Content-Type-Options': 'nosniff',
  'X-Frame-Options': 'DENY',
};

/** Serves dist/dashboard: the page at `/`, and its files under `/dashboard/`. */
export function servePage(): express.Router {
  const files = express.static(join(import.meta.dirname, '../../../dashboard'), {
    cacheControl: false,
    redirect: false,
    setHeaders: (response) => response.setHeaders(new Map(Object.entries(SECURITY_HEADERS))),
  });
  return express.Router().get('/', files).use('/dashboard', files);
}
