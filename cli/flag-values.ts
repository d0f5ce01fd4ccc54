import { InvalidArgumentError } from 'commander';
import { DURATION, milliseconds } from '../core/api/duration.js';

/** Accepts `-o=json` as kubectl does. Commander leaves the `=` in the value. */
export function shortValue(text: string): string {
  return text.replace(/^=/, '');
}

/** `--skip a,b --skip c` is a, b and c. */
export function list(text: string, earlier: string[] = []): string[] {
  const items = text.trim() === '' ? [] : text.split(',').map((item) => item.trim());
  return [...earlier, ...items];
}

/** Keeps each use of a flag whole, commas included. */
export function repeated(text: string, earlier: string[] = []): string[] {
  return [...earlier, text];
}

export function count(text: string): number {
  if (/^\d{1,9}$/.test(text)) return Number(text);
  throw new InvalidArgumentError('It must be a whole number.');
}

export function positive(text: string): number {
  if (count(text) > 0) return Number(text);
  throw new InvalidArgumentError('It must be at least 1.');
}

export function port(text: string): number {
  if (count(text) <= 65535) return Number(text);
  throw new InvalidArgumentError('It must be at most 65535.');
}

/** In milliseconds, and no longer than a Node timer can count. */
export function duration(text: string): number {
  const ms = text.length < 32 && DURATION.test(text) ? milliseconds(text) : 0;
  if (ms > 0 && ms <= milliseconds('20d')) return ms;
  throw new InvalidArgumentError('It must be a duration above 0s and up to 20d, such as 30s.');
}

export function oneOf(...values: string[]): (text: string) => string {
  return (text) => {
    const value = shortValue(text).toLowerCase();
    if (values.includes(value)) return value;
    throw new InvalidArgumentError(`It must be ${values.join(' or ')}.`);
  };
}

/** Refuses a second `-f`. kubectl reads them all, so using only the last would drop a file. */
export function once(text: string, earlier?: string): string {
  if (earlier === undefined) return shortValue(text);
  throw new InvalidArgumentError('Give one file, or pipe several to -.');
}
