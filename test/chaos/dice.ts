import { createHash } from 'node:crypto';

/** The same seed gives the same throws, and neighbouring seeds give unrelated ones. */
export class Dice {
  private throws = 0;

  constructor(private readonly seed: number) {}

  /** Both ends included. */
  between(least: number, most: number): number {
    const digest = createHash('sha256').update(`${this.seed}/${this.throws++}`).digest();
    return least + (digest.readUInt32BE() % (most - least + 1));
  }

  oneIn(count: number): boolean {
    return this.between(1, count) === 1;
  }

  pick<T>(choices: readonly T[]): T {
    return choices[this.between(0, choices.length - 1)] as T;
  }

  /** Up to `count` different choices, each as likely as its weight. */
  draw<T extends string>(count: number, choices: T[], weights: Record<T, number>): T[] {
    const urn = choices.flatMap((choice) => Array<T>(weights[choice]).fill(choice));
    return [...new Set(Array.from({ length: count }, () => this.pick(urn)))];
  }
}
