import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { causeOf } from '../../client/errors.js';
import { Refusal } from '../../core/api/refusal.js';

/** A rendered chart with its CRDs comes to a few MiB. */
export const FILE_BYTES = 16 * 1024 * 1024;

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
  const chunks: Buffer[] = [];
  let size = 0;
  try {
    for await (const chunk of path === '-' ? process.stdin : createReadStream(path)) {
      size += chunk.length;
      if (size > FILE_BYTES) throw new Error(`it is larger than ${FILE_BYTES / 2 ** 20} MiB`);
      chunks.push(chunk);
    }
  } catch (error) {
    const cause = CAUSES[(error as NodeJS.ErrnoException).code ?? ''] ?? causeOf(error);
    throw new Refusal(`Cannot read ${file}: ${cause}.`);
  }
  return decode(Buffer.concat(chunks), file);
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

/** UTF-8 or UTF-16, with or without a byte order mark, and with any line ending. */
export function decode(bytes: Buffer, file: string): string {
  const text = normalizeLines(decodeBytes(bytes, file));
  // eslint-disable-next-line no-control-regex
  const control = /[\x00-\x08\x0b\x0c\x0e-\x1f]/.exec(text);
  if (!control) return text;
  const code = control[0].charCodeAt(0).toString(16).padStart(4, '0').toUpperCase();
  const line = text.slice(0, control.index).split('\n').length;
  throw refusalAt(file, line, `the control character U+${code} has no place in YAML or JSON.`);
}

function decodeBytes(bytes: Buffer, file: string): string {
  const [first, second] = bytes;
  const littleEndian = (first === 0xff && second === 0xfe) || (first !== 0 && second === 0);
  const bigEndian = (first === 0xfe && second === 0xff) || (first === 0 && second !== 0);
  if ((littleEndian || bigEndian) && bytes.length % 2 === 0) {
    return (bigEndian ? Buffer.from(bytes).swap16() : bytes).toString('utf16le');
  }
  if (isUtf8(bytes)) return bytes.toString();
  const lines = bytes.toString('latin1').split('\n');
  const line = lines.findIndex((each) => !isUtf8(Buffer.from(each, 'latin1'))) + 1;
  throw refusalAt(file, line, 'this is neither UTF-8 nor UTF-16. Save the file as UTF-8.');
}
