import { createStore } from './store.js';

/** The address after `#/`, such as `requests/<id>` or `history?q=refund`. */
export const route = createStore('');

export const readRoute = (): void => route.set(location.hash.replace(/^#\/?/, ''));

/** Changes the address without adding to the browser's history. */
export function replaceRoute(address: string): void {
  history.replaceState(null, '', `#/${address}`);
  readRoute();
}

export const requestHref = (id: string): string => `#/requests/${encodeURIComponent(id)}`;

export const sessionHref = (name: string): string => `#/sessions/${encodeURIComponent(name)}`;
