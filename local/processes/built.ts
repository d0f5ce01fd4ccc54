import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';

const root = dirname(createRequire(import.meta.url).resolve('stayput/package.json'));

/** A compiled file, for a child process to run even when the caller runs from source. */
export function built(file: string): string {
  return join(root, 'dist', file);
}
