/** The replica counts on the way: out by 1, 2, 4 and so on, in at once. */
export function batchesOf(from: number, to: number): number[] {
  const counts: number[] = [];
  for (let added = 1; from + added < to; added = added * 2 + 1) counts.push(from + added);
  return [...counts, to];
}
