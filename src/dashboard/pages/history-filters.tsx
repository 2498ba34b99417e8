import { useLayoutEffect, useRef } from 'preact/hooks';
import { FIELDS, filterOf, gatewayFilterOf } from '../data/history.js';
import { useRights } from '../data/me.js';
import { useKept } from '../data/place.js';
import { DownloadButton } from '../parts/download.js';

type Narrow = (name: string, value: string) => void;

/** It keeps what is being typed, and takes the address's value only when that changes. */
function Field({ field, value, narrow }: { field: (typeof FIELDS)[number]; value: string; narrow: Narrow }) {
  const input = useRef<HTMLInputElement>(null);
  useLayoutEffect(() => {
    if (input.current && input.current !== document.activeElement) input.current.value = value;
  }, [value]);
  const apply = () => narrow(field.name, input.current?.value.trim() ?? '');
  return (
    <label>
      {field.label}
      {field.type === 'date' ? (
        <input ref={input} type="date" onChange={apply} />
      ) : (
        <input ref={input} onChange={apply} />
      )}
    </label>
  );
}

export function HistoryFilters({ query, narrow }: { query: string; narrow: Narrow }) {
  const filter = filterOf(query);
  const used = FIELDS.filter(({ name }) => filter.has(name)).length;
  const [open, setOpen] = useKept('filters', used > 0);
  const mayExport = useRights()('admin');
  const exportPath = (format: string) => `v1/export?${gatewayFilterOf(query).toString()}&format=${format}`;
  return (
    <details class="filters" open={open} onToggle={(event) => setOpen(event.currentTarget.open)}>
      <summary>
        More filters{mayExport && ' and export'}
        {used > 0 && ` (${used} in use)`}
      </summary>
      <div class="filter-fields">
        {FIELDS.map((field) => (
          <Field key={field.name} field={field} value={filter.get(field.name) ?? ''} narrow={narrow} />
        ))}
      </div>
      {mayExport && (
        <div class="buttons">
          <DownloadButton path={exportPath('csv')} name="requests.csv" label="Export as CSV" />
          <DownloadButton path={exportPath('jsonl')} name="requests.jsonl" label="Export as JSON lines" />
        </div>
      )}
    </details>
  );
}
