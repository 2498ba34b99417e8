import { enterPlace, entryState } from './place.js';
import { createStore } from './store.js';

/** The address after `#/`, such as `requests/<id>` or `history?q=refund`. */
export const route = createStore('');

/** On a narrow screen a card covers its list, and is an entry of the browser's history, so that Back closes it. */
export const cardOpen = createStore(false);

export function readRoute(): void {
  enterPlace();
  cardOpen.set(entryState().cardOpen ?? false);
  route.set(location.hash.replace(/^#\/?/, ''));
}

export function openCard(): void {
  if (cardOpen.get() || !matchMedia('(max-width: 900px)').matches) return;
  history.pushState({ ...entryState(), cardOpen: true }, '');
  readRoute();
}

/** Changes the address without adding to the browser's history. */
export function replaceRoute(address: string): void {
  history.replaceState(history.state, '', `#/${address}`);
  readRoute();
}

export const requestHref = (id: string): string => `#/requests/${encodeURIComponent(id)}`;

export const sessionHref = (name: string): string => `#/sessions/${encodeURIComponent(name)}`;
