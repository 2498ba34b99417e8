/** What judging may ask of the gateway's own disk. Paths are absolute. */
export interface Disk {
  /**
   * Follows symlinks as far as the path exists, a link to something that does not exist yet included. Throws where
   * it cannot look. With `anySpelling`, a missing name stands for one that differs only in its Unicode form.
   */
  realPath(path: string, anySpelling?: boolean): string;
  /** Undefined where there is nothing. `id` is the same for every name of one file. */
  stat(path: string): { id: string; hasOtherNames: boolean } | undefined;
  isLink(path: string): boolean;
  namesIn(folder: string): string[];
}

/** For a server on another machine, and for dry runs: every path is what it says. */
export const NO_DISK: Disk = {
  realPath: (path) => path,
  stat: () => undefined,
  isLink: () => false,
  namesIn: () => [],
};
