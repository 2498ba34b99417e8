import type { ComponentChildren } from 'preact';
import { useLayoutEffect } from 'preact/hooks';
import { refresh } from '../data/api.js';
import type { Loaded } from '../data/hooks.js';
import { restoreScroll } from '../data/place.js';
import { Icon, type IconName } from './icon.js';
import { Line } from './text.js';
import { withLocalTimes } from './time.js';

export function Empty(props: { icon: IconName; title: string; children: ComponentChildren }) {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      <h2>{props.title}</h2>
      <p>{props.children}</p>
    </div>
  );
}

export function Problem({ error }: { error: string | undefined }) {
  if (error === undefined) return null;
  return (
    <p class="notice bad" role="alert">
      <Line text={withLocalTimes(error)} />
    </p>
  );
}

/** Shows loading and failure. What was loaded once stays, with a note that floats and so moves nothing. */
export function Await<T>({
  loaded,
  children,
}: {
  loaded: Loaded<T>;
  children: (value: T) => ComponentChildren;
}) {
  const { value, error } = loaded;
  const drawn = value !== undefined;
  useLayoutEffect(() => {
    if (drawn) restoreScroll();
  }, [drawn]);
  if (value !== undefined)
    return (
      <>
        {children(value)}
        {error !== undefined && (
          <p class="outdated" role="alert">
            This may be out of date. <Line text={error} />
          </p>
        )}
      </>
    );
  if (error === undefined)
    return (
      <div class="skeleton" role="status" aria-label="Loading">
        <i />
        <i />
        <i />
      </div>
    );
  return (
    <div role="alert">
      <Empty icon="warning" title="This could not be loaded">
        <Line text={error} />
        <button type="button" class="button" onClick={refresh}>
          Try again
        </button>
      </Empty>
    </div>
  );
}

export function Section({ title, children }: { title: string; children: ComponentChildren }) {
  return (
    <section class="section">
      <h3>{title}</h3>
      {children}
    </section>
  );
}
