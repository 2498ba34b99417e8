import { get } from './api.js';
import { createStore } from './store.js';

interface Me {
  name: string;
  can?: string[];
}

export const me = createStore<Me | undefined>(undefined);

export const loadMe = async (): Promise<void> => me.set(await get<Me>('v1/me'));

/** For leaving out controls that would only be refused. The gateway decides. */
export function useRights(): (right: string) => boolean {
  const can = me.use()?.can;
  return (right) => can?.includes(right) ?? true;
}
