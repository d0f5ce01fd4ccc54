import { rm } from 'node:fs/promises';
import { join } from 'node:path';
import { type Cut, mutatedBuild } from './mutated-build.js';
import { withSandbox } from './own-sandbox.js';
import type { Environment } from './stage.js';

export interface Mutant<Trial> {
  /** Completes "A build that". */
  name: string;
  cuts: Cut[];
  /** Trials that show it. The build as it is must pass them. */
  trials: Trial[];
  /** What must be said of one of them at least. */
  verdict: RegExp;
}

/** Plays the trials on the build that `main` belongs to, and gives each outcome a label to print. */
type Play<Trial> = (
  environment: Environment,
  trials: Trial[],
  main?: string,
) => Promise<{
  outcomes: { label: string; failure?: string; story: string[] }[];
  troubles: string[];
}>;

/**
 * Exits with 0 if the build as it is passes, and each mutant of it fails for the right reason. The
 * script's arguments choose the mutants whose names have one of those words.
 */
export async function tryMutants<Trial>(
  mutants: Mutant<Trial>[],
  play: Play<Trial>,
): Promise<never> {
  const words = process.argv.slice(2);
  const chosen = mutants.filter(
    ({ name }) => words.length === 0 || words.some((word) => name.includes(word)),
  );
  if (chosen.length === 0) {
    console.error(`No such mutant. There are: ${mutants.map(({ name }) => name).join('; ')}.`);
    process.exit(2);
  }
  const verdicts = async (title: string, ...args: Parameters<Play<Trial>>) => {
    const { outcomes, troubles } = await play(...args);
    console.log(title);
    for (const { label, failure = 'passed' } of outcomes) {
      console.log(`  ${label}: ${failure.replaceAll('\n', '\n      ')}`);
    }
    for (const trouble of troubles) console.log(`  ${trouble}`);
    return { outcomes, failures: outcomes.flatMap(({ failure }) => failure ?? []), troubles };
  };

  const roots: string[] = [];
  const wrong: string[] = [];
  try {
    // First, so that a pattern that no longer matches is known at once.
    for (const { cuts } of chosen) roots.push(await mutatedBuild(cuts));
    await withSandbox(async (environment) => {
      const sound = await verdicts(
        'The build as it is',
        environment,
        chosen.flatMap(({ trials }) => trials),
      );
      if (sound.failures.length + sound.troubles.length > 0) {
        wrong.push('The build as it is failed.');
      }
      for (const [index, { name, trials, verdict }] of chosen.entries()) {
        const main = join(roots[index]!, 'dist/cli/main.js');
        const { outcomes, failures } = await verdicts(
          `A build that ${name}`,
          environment,
          trials,
          main,
        );
        const caught = failures.filter((failure) => verdict.test(failure));
        console.log(`  Caught in ${caught.length} of ${trials.length}`);
        if (caught.length > 0) continue;
        console.log(outcomes.flatMap(({ story }) => story).join('\n'));
        wrong.push(`A build that ${name} was not caught for ${verdict}.`);
      }
    });
  } finally {
    for (const root of roots) await rm(root, { recursive: true });
  }
  console.log(wrong.join('\n') || 'Every mutant was caught.');
  process.exit(wrong.length > 0 ? 1 : 0);
}
