import { randomInt } from 'node:crypto';
import { mkdirSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';

// What the scripts of the chaos run and the twin test have in common. Each option can also be set
// in the environment, as CHAOS_SEED.

const text = { type: 'string' } as const;
export const SEED_OPTIONS = {
  seed: text,
  count: text,
  seeds: text,
  lanes: text,
  patience: text,
  stories: text,
};
type Name = keyof typeof SEED_OPTIONS;

function whole(name: Name, value: string): number {
  if (/^[1-9]\d*$/.test(value)) return Number(value);
  console.error(`--${name} takes whole numbers above 0, not "${value}".`);
  process.exit(2);
}

/** Reads the options, and prints the run's progress. */
export function seededRun(values: Partial<Record<Name, string>>, defaultLanes: number) {
  const given = (name: Name) => values[name] ?? process.env[`CHAOS_${name.toUpperCase()}`];
  const setting = (name: Name, otherwise: number) => whole(name, given(name) ?? `${otherwise}`);
  const first = setting('seed', randomInt(1, 1_000_000));
  const listed = given('seeds')?.split(',');
  const seeds = listed
    ? [...new Set(listed.map((seed) => whole('seeds', seed)))]
    : Array.from({ length: setting('count', 200) }, (_, index) => first + index);
  const lanes = setting('lanes', defaultLanes);
  const stories = given('stories') ?? join(tmpdir(), `stayput-chaos-${process.pid}`);
  const startedAt = Date.now();
  const seconds = () => Math.round((Date.now() - startedAt) / 1000);
  let done = 0;

  // What a failed trial has left running must not end the others.
  const strays: string[] = [];
  process.on('unhandledRejection', (error) => strays.push(`${(error as Error).stack ?? error}`));
  const range = listed ? seeds.join(', ') : `${first} to ${seeds.at(-1)}`;
  console.log(`Seeds ${range}, ${lanes} at a time, on two workers`);

  return {
    seeds,
    lanes,
    patienceMs: setting('patience', 180) * 1000,
    trialEnded(seed: number, failure: string | undefined, story: () => string): void {
      if (failure) {
        const file = join(stories, `${seed}.txt`);
        mkdirSync(stories, { recursive: true });
        writeFileSync(file, story());
        console.log(`Seed ${seed} failed, as ${file} tells. ${failure}`);
      }
      if (++done % 20 === 0) console.log(`${done} of ${seeds.length} after ${seconds()} s`);
    },
    end(summary: string, troubles: string[], hasFailures: boolean): never {
      const others = [...troubles, ...strays];
      console.log(['', summary, ...others, `${seconds()} s`].join('\n'));
      process.exit(others.length > 0 || hasFailures ? 1 : 0);
    },
  };
}
