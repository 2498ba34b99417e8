/** Remembers up to `entriesMax` results, then forgets the oldest: agents can supply keys, through grants. */
export function cached<T>(entriesMax: number, make: (key: string) => T): (key: string) => T {
  const entries = new Map<string, T>();
  return (key) => {
    const known = entries.get(key);
    if (known !== undefined) return known;
    const made = make(key);
    if (entries.size >= entriesMax) entries.delete(entries.keys().next().value ?? key);
    entries.set(key, made);
    return made;
  };
}
