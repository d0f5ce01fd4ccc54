import { readFileSync, readdirSync } from 'node:fs';

const PARTS: Record<string, RegExp> = {
  worker: /main\.js\0worker/,
  Temporal: /temporal\0/,
  'API server': /kube-apiserver\0/,
  etcd: /etcd\0/,
  controllers: /kube-(controller-manager|scheduler)\0/,
  nodes: /nodes\/main\.js/,
};
const TICKS_PER_SECOND = 100;

export type Usage = Record<string, number>;

/** The CPU seconds so far of this process and its children, by component. Linux only. */
function usage(): Usage {
  const { user, system } = process.cpuUsage();
  const used: Usage = { bench: (user + system) / 1e6 };
  const read = (file: string): string => readFileSync(`/proc/${file}`, 'utf8');
  const children = readdirSync('/proc/self/task').flatMap((thread) =>
    read(`self/task/${thread}/children`).split(' ').filter(Boolean),
  );
  for (const pid of children) {
    const part = Object.keys(PARTS).find((name) => PARTS[name]?.test(read(`${pid}/cmdline`)));
    const [utime, stime] = read(`${pid}/stat`)
      .replace(/^.*\) /, '')
      .split(' ')
      .slice(11, 13);
    if (part) used[part] = (used[part] ?? 0) + (Number(utime) + Number(stime)) / TICKS_PER_SECOND;
  }
  return used;
}

export async function cpuDuring(work: () => Promise<unknown>): Promise<Usage> {
  const before = usage();
  await work();
  const used = Object.entries(usage()).map(([part, now]) => [part, now - (before[part] ?? 0)]);
  return Object.fromEntries(used) as Usage;
}

export function describeUsage(used: Usage): string {
  const parts = Object.entries(used).sort(([, a], [, b]) => b - a);
  const total = parts.reduce((sum, [, each]) => sum + each, 0);
  const shown = parts.filter(([, each]) => each >= 0.5);
  return `${total.toFixed(0)}: ${shown.map(([part, each]) => `${part} ${each.toFixed(0)}`).join(', ')}`;
}
