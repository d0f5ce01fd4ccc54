import { formatDuration } from '../../core/api/duration.js';
import { plainText, shorten } from '../../core/api/text.js';

const COLOURS = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33, cyan: 36 };
export type Colour = keyof typeof COLOURS;

export type Cell = string | { text: string; colour?: Colour };

export function isTerminal(): boolean {
  return process.stdout.isTTY === true && process.env.TERM !== 'dumb';
}

export function paint(colour: Colour | undefined, text: string): string {
  if (!colour || !isTerminal() || process.env.NO_COLOR) return text;
  return `\x1b[${COLOURS[colour]}m${text}\x1b[0m`;
}

/** Aligns the columns. Rows are cut at `width`, so that none wraps. */
export function table(header: string[], rows: Cell[][], width = Infinity): string[] {
  const cells = [header.map((text): Cell => ({ text, colour: 'dim' })), ...rows].map((row) =>
    row.map((cell) => {
      const { text, colour } = typeof cell === 'string' ? { text: cell, colour: undefined } : cell;
      return { text: plainText(String(text)), colour };
    }),
  );
  const widths = header.map((_, column) =>
    cells.reduce((widest, row) => Math.max(widest, row[column]?.text.length ?? 0), 0),
  );
  return cells.map((row) => {
    let room = width;
    const parts = row.map(({ text, colour }, column) => {
      const shown = room > 0 ? shorten(text, room) : '';
      const span = column === row.length - 1 ? 0 : Math.min((widths[column] ?? 0) + 2, room);
      room -= span;
      return (shown && paint(colour, shown)) + ' '.repeat(Math.max(0, span - shown.length));
    });
    return parts.join('').trimEnd();
  });
}

/** Puts an empty line between the groups that have any lines. */
export function paragraphs(groups: string[][]): string[] {
  return groups
    .filter((lines) => lines.length > 0)
    .flatMap((lines) => ['', ...lines])
    .slice(1);
}

/** Breaks a line at spaces where it can. */
export function wrap(text: string, width: number): string[] {
  const lines: string[] = [];
  let rest = text;
  while (rest.length > width) {
    const space = rest.lastIndexOf(' ', width);
    lines.push(rest.slice(0, space > 0 ? space : width));
    rest = rest.slice(space > 0 ? space + 1 : width);
  }
  return [...lines, rest];
}

/** In its largest unit, as `3d` or `12m`. */
export function age(timestamp: string, now = Date.now()): string {
  return /^\d+\D/.exec(formatDuration(Math.max(1000, now - Date.parse(timestamp))))?.[0] ?? '';
}

export function shellQuoted(word: string): string {
  return /^[\w./:-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;
}
