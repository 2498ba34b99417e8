import { fetchSignedIn } from '../data/api.js';
import { useTask } from '../data/hooks.js';
import { Problem } from './states.js';

/** A plain link could not send the page's half of the sign-in. A large file may take as long as it needs. */
async function download(path: string, name: string): Promise<void> {
  const href = URL.createObjectURL(await (await fetchSignedIn(path, { signal: null })).blob());
  Object.assign(document.createElement('a'), { href, download: name }).click();
  URL.revokeObjectURL(href);
}

export function DownloadButton({ path, name, label }: { path: string; name: string; label: string }) {
  const task = useTask();
  return (
    <>
      <button
        type="button"
        class="button"
        aria-disabled={task.busy}
        onClick={() => task.run(() => download(path, name))}
      >
        {label}
      </button>
      <Problem error={task.error} />
    </>
  );
}
