import { cpus } from 'node:os';
import { relative } from 'node:path';
import { BaseSequencer, type Reporter, type TestModule, type TestSpecification } from 'vitest/node';

/** The folders of test/, in the order in which they start. */
const TIERS = ['heavy', 'sandbox', 'engine', 'tables'];

const tierOf = (file: string) => relative('test', file).split('/')[0] ?? '';

const idleMs = () => cpus().reduce((sum, { times }) => sum + times.idle, 0) / cpus().length;

/** Heavy files wait for minutes, which costs nothing while other files still have work to do. */
export class HeavyFirst extends BaseSequencer {
  override async sort(files: TestSpecification[]): Promise<TestSpecification[]> {
    const rank = ({ moduleId }: TestSpecification) => TIERS.indexOf(tierOf(moduleId));
    return (await super.sort(files)).sort((a, b) => rank(a) - rank(b));
  }
}

/** Prints each tier's time. Files that run at once share that time equally, so the tiers add up. */
export class TimeByTier implements Reporter {
  private readonly running = new Set<string>();
  private readonly tiers = new Map<string, { tests: number; ms: number }>();
  private sharedUntil = 0;
  private readonly began = { time: performance.now(), idleMs: idleMs() };

  onTestModuleQueued({ moduleId }: TestModule): void {
    this.shareTime();
    this.running.add(moduleId);
  }

  onTestModuleEnd({ moduleId, children }: TestModule): void {
    this.shareTime();
    this.running.delete(moduleId);
    this.tier(moduleId).tests += [...children.allTests()].length;
  }

  onTestRunEnd(): void {
    if (this.tiers.size < 2) return;
    for (const [name, { tests, ms }] of this.tiers) {
      const seconds = `${Math.round(ms / 1000)}`.padStart(4);
      console.log(`${name.padStart(11)}  ${seconds}s for ${tests} tests`);
    }
    const idle = (idleMs() - this.began.idleMs) / (performance.now() - this.began.time);
    console.log(`${'idle'.padStart(11)}  ${Math.round(idle * 100)}% of the cores' time`);
  }

  private shareTime(): void {
    const now = performance.now();
    for (const file of this.running) {
      this.tier(file).ms += (now - this.sharedUntil) / this.running.size;
    }
    this.sharedUntil = now;
  }

  private tier(file: string) {
    const tier = this.tiers.get(tierOf(file)) ?? { tests: 0, ms: 0 };
    this.tiers.set(tierOf(file), tier);
    return tier;
  }
}
