/** What a button on a Slack card carries, so that a click names the exact request that was shown. */
export const buttonValue = ({ id, hash }: { id: string; hash: string }): string => `${id} ${hash}`;

export function readButtonValue(value: string): { id: string; hash: string } | undefined {
  const [, id, hash] = /^(\S+) ([0-9a-f]{64})$/.exec(value) ?? [];
  return id && hash ? { id, hash } : undefined;
}
