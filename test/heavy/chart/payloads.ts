import { fileURLToPath } from 'node:url';

export const CODEC = fileURLToPath(new URL('../../../examples/codec.mjs', import.meta.url));

/** The path of every string or run of bytes within `value` that has `text` in it. */
export function placesOf(text: string, value: unknown, at = ''): string[] {
  if (typeof value === 'string' || value instanceof Uint8Array) {
    return Buffer.from(value).includes(text) ? [at] : [];
  }
  if (typeof value !== 'object' || value === null) return [];
  return Object.entries(value).flatMap(([key, inner]) => placesOf(text, inner, `${at}.${key}`));
}
