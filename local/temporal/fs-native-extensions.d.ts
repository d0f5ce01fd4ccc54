/* Release 1.5 has no types. Release 1.6 has, but crashes Node 20 as it loads. */
declare module 'fs-native-extensions' {
  export function tryLock(fd: number, options?: { shared?: boolean }): boolean;
  export function unlock(fd: number): void;
}
