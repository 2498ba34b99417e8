import { createHash } from 'node:crypto';
import type { Response } from 'express';

export interface Page {
  title: string;
  paragraphs: string[];
  link?: { text: string; url: string };
}

const STYLE = `:root{color-scheme:light dark}body{font:16px/1.5 system-ui,sans-serif;max-width:34rem;margin:15vh auto;padding:0 1rem;overflow-wrap:anywhere}`;
const STYLE_SHA256 = createHash('sha256').update(STYLE).digest('base64');

const escaped = (text: string): string => text.replace(/[&<>"']/g, (char) => `&#${char.charCodeAt(0)};`);

/** A few sentences for a person in the middle of a sign-in. Nothing on it runs, and no other page can frame it. */
export function sendPage(response: Response, status: number, { title, paragraphs, link }: Page): void {
  response.status(status).set({
    'Content-Type': 'text/html; charset=utf-8',
    'Content-Security-Policy': `default-src 'none'; style-src 'sha256-${STYLE_SHA256}'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'`,
    'Cache-Control': 'no-store',
    'Cross-Origin-Opener-Policy': 'same-origin',
    'Referrer-Policy': 'no-referrer',
    'X-Content-Type-Options': 'nosniff',
  });
  response.end(
    [
      '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width, initial-scale=1">',
      `<title>${escaped(title)}</title><style>${STYLE}</style><main><h1>${escaped(title)}</h1>`,
      ...paragraphs.map((text) => `<p>${escaped(text)}</p>`),
      link ? `<p><a href="${escaped(link.url)}">${escaped(link.text)}</a></p>` : '',
      '</main>',
    ].join('\n'),
  );
}
