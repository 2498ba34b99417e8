import { useKeys } from './hooks.js';

const LINE_PX = 60;
const PAGE_SHARE = 0.85;

function scroll(distance: (box: Element) => number): void {
  const card = document.querySelector('.queue-card .request-body');
  const box = card?.clientHeight
    ? card
    : (document.querySelector('.queue-list ul') ?? document.querySelector('main'));
  box?.scrollBy({ top: distance(box) });
}

/** The browser would scroll whatever has the focus, which is a row of the list, or nothing. */
export const useScrollKeys = (): void =>
  useKeys({
    arrowdown: () => scroll(() => LINE_PX),
    arrowup: () => scroll(() => -LINE_PX),
    pagedown: () => scroll((box) => box.clientHeight * PAGE_SHARE),
    pageup: () => scroll((box) => -box.clientHeight * PAGE_SHARE),
    end: () => scroll((box) => box.scrollHeight),
    home: () => scroll((box) => -box.scrollHeight),
  });
