import { useNow } from '../data/hooks.js';

const URGENT_MS = 5 * 60_000;
const ISO_TIME = /\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d\.\d{3}Z/g;
const MOMENT = new Intl.DateTimeFormat(undefined, { dateStyle: 'medium', timeStyle: 'medium' });

export const moment = (iso: string): string => MOMENT.format(new Date(iso));

/** For the gateway's own sentences, which are written for programs too. Never for arguments or results. */
export const withLocalTimes = (text: string): string =>
  text.replace(ISO_TIME, (iso) => (Number.isNaN(Date.parse(iso)) ? iso : moment(iso)));

/** Rounds down, so that it never promises more time than there is. */
function span(ms: number): string {
  const seconds = Math.floor(Math.abs(ms) / 1000);
  const [minutes, hours] = [Math.floor(seconds / 60), Math.floor(seconds / 3600)];
  if (minutes === 0) return `${seconds} s`;
  if (minutes < 120) return `${minutes} min`;
  return hours < 48 ? `${hours} h` : `${Math.floor(hours / 24)} days`;
}

export function Relative({ at }: { at: string }) {
  const aheadMs = Date.parse(at) - useNow();
  const past = aheadMs > -10_000 ? 'just now' : `${span(aheadMs)} ago`;
  return (
    <time dateTime={at} title={moment(at)}>
      {aheadMs > 2000 ? `in ${span(aheadMs)}` : past}
    </time>
  );
}

export function TimeLeft({ until }: { until: string }) {
  const leftMs = Date.parse(until) - useNow();
  return (
    <time dateTime={until} title={moment(until)} class={leftMs < URGENT_MS ? 'urgent' : undefined}>
      {leftMs > 0 ? `${span(leftMs)} left` : 'Time is up'}
    </time>
  );
}
