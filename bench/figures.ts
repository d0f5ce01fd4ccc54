export interface Figure {
  work: string;
  measured: string;
}

export async function seconds(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

export async function repeat<T>(times: number, work: () => Promise<T>): Promise<T[]> {
  const results: T[] = [];
  while (results.length < times) results.push(await work());
  return results;
}

export function median(values: number[]): number {
  const sorted = [...values].sort((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? NaN) + (sorted[Math.ceil(middle)] ?? NaN)) / 2;
}

export function medianAndRange(values: number[], unit = 's', digits = 1): string {
  const [least, most] = [Math.min(...values), Math.max(...values)].map((each) =>
    each.toFixed(digits),
  );
  return `${median(values).toFixed(digits)} ${unit}${values.length > 1 ? ` (${least}–${most})` : ''}`;
}

export function ratio(work: string, values: number[], base: number, of: string): Figure {
  const times = median(values) / base;
  return {
    work,
    measured: `${medianAndRange(values)}, ${times.toFixed(3)} × ${of}`,
  };
}

export function row({ work, measured }: Figure): string {
  return `| ${work} | ${measured} |`;
}

/** The most frequent first, as in `40 patch pods, 20 get statefulsets, 9 others`. */
export function tally(items: string[], most = 5): string {
  const counts = [...new Set(items)]
    .map((name) => ({ name, count: items.filter((each) => each === name).length }))
    .sort((a, b) => b.count - a.count);
  const others = counts.slice(most).reduce((sum, { count }) => sum + count, 0);
  const shown = counts.slice(0, most).map(({ name, count }) => `${count} ${name}`);
  return [...shown, ...(others > 0 ? [`${others} others`] : [])].join(', ');
}
