export interface Figure {
  work: string;
  measured: string;
  target?: string;
  met?: boolean;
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

export function ratio(
  work: string,
  values: number[],
  base: number,
  of: string,
  most: number,
): Figure {
  const times = median(values) / base;
  return {
    work,
    measured: `${medianAndRange(values)}, ${times.toFixed(2)} × ${of}`,
    target: `${most.toFixed(2)} ×`,
    met: times <= most,
  };
}

export function row({ work, measured, target = '', met }: Figure): string {
  return `| ${work} | ${measured} | ${target} | ${met === undefined ? '' : met ? 'met' : '**missed**'} |`;
}
