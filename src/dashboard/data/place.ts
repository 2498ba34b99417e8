import { useState } from 'preact/hooks';
import { proof } from './api.js';

const PLACES_MAX = 20;
const SCROLLERS = ['main', '.queue-list ul'];

type Place = Map<string, unknown>;

/** What each entry of the browser's history showed, so that Back returns to it. */
const places = new Map<string, Place>();
let here: Place = new Map();
proof.subscribe(() => places.forEach((place) => place.clear()));

export const entryState = () => (history.state ?? {}) as { place?: string; cardOpen?: boolean };

/** Call it when the address has changed, while the page that is being left is still drawn. */
export function enterPlace(): void {
  const id = entryState().place ?? `${Date.now()} ${Math.random()}`;
  if (places.get(id) === here) return;
  history.replaceState({ ...entryState(), place: id }, '');
  for (const scroller of SCROLLERS) here.set(scroller, document.querySelector(scroller)?.scrollTop);
  here = places.get(id) ?? new Map<string, unknown>();
  places.delete(id);
  places.set(id, here);
  for (const old of [...places.keys()].slice(0, -PLACES_MAX)) places.delete(old);
}

/** Call it once the page has its full height. */
export function restoreScroll(): void {
  for (const scroller of SCROLLERS) {
    const top = here.get(scroller);
    here.delete(scroller);
    if (typeof top === 'number') document.querySelector(scroller)?.scrollTo({ top });
  }
}

/** A value that stays with this entry of the browser's history. Changing it draws nothing. */
export function keptHere<T>(name: string) {
  const place = here;
  return { get: () => place.get(name) as T | undefined, set: (value: T) => void place.set(name, value) };
}

/** As `useState`, and still there after Back. */
export function useKept<T>(name: string, initial: T): [T, (value: T) => void] {
  const kept = keptHere<T>(name);
  const [value, setValue] = useState(kept.get() ?? initial);
  kept.set(value);
  return [value, setValue];
}
