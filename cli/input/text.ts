import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { MaxBufferError, getStreamAsBuffer } from 'get-stream';
import { causeOf } from '../../client/errors.js';
import { Refusal } from '../../core/api/refusal.js';

/** A rendered chart with its CRDs comes to a few MiB. */
export const FILE_BYTES = 16 * 1024 * 1024;

const ADVICE = 'Save the file as UTF-8.';

const CAUSES: Record<string, string> = {
  ENOENT: 'there is no such file',
  EISDIR: 'it is a folder. Name one file, or pipe several to -',
  EACCES: 'permission denied',
};

export function fileName(path: string): string {
  return path === '-' ? 'standard input' : path;
}

export function refusalAt(file: string, line: number, cause: string): Refusal {
  return new Refusal(`${file}, line ${line}: ${cause}`);
}

/** Reads a file, or standard input for `-`. */
export async function readText(path: string): Promise<string> {
  const file = fileName(path);
  const stream = path === '-' ? process.stdin : createReadStream(path);
  const bytes = await getStreamAsBuffer(stream, { maxBuffer: FILE_BYTES }).catch(
    (error: unknown) => {
      throw new Refusal(`Cannot read ${file}: ${whyUnreadable(error)}.`);
    },
  );
  return decode(bytes, file);
}

function whyUnreadable(error: unknown): string {
  if (error instanceof MaxBufferError) return `it is larger than ${FILE_BYTES / 2 ** 20} MiB`;
  return CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? causeOf(error);
}

/** Turns every line ending into `\n`, and removes byte order marks. */
export function normalizeLines(text: string): string {
  return (
    text
      // Converting a file to CRLF twice leaves several returns before one line feed.
      .replace(/\r+\n?/g, (ending) => (ending.endsWith('\n') ? '\n' : '\n'.repeat(ending.length)))
      // Files joined by `cat` each have their own byte order mark.
      .replace(/^\uFEFF+/gm, '')
  );
}

/** Reads UTF-8, or the UTF-16 that a byte order mark announces, as kubectl and browsers do. */
export function decode(bytes: Buffer, file: string): string {
  const text = normalizeLines(legacyHookDecode(bytes));
  const refuse = (index: number, cause: string): Refusal =>
    refusalAt(file, text.slice(0, index).split('\n').length, cause);
  // The decoder puts U+FFFD for a byte that it cannot read, such as an accented letter in Latin-1.
  const unread = isUtf8(bytes) ? -1 : text.indexOf('\uFFFD');
  if (unread >= 0) throw refuse(unread, `this is neither UTF-8 nor UTF-16. ${ADVICE}`);
  // eslint-disable-next-line no-control-regex
  const control = /[\x00-\x08\x0b\x0c\x0e-\x1f]/.exec(text);
  if (!control) return text;
  const code = control[0].charCodeAt(0).toString(16).padStart(4, '0').toUpperCase();
  throw refuse(
    control.index,
    `the control character U+${code} has no place in YAML or JSON. ${ADVICE}`,
  );
}
