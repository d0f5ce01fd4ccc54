import { NotAssumed, Unmet } from './errors.js';
import type { Scratch } from './scratch.js';

/** One thing that Stayput assumes of a node or of the cluster. */
export interface Check {
  /** Resolves with what it saw. */
  run(scratch: Scratch): Promise<string>;
  /** What to set if the assumption does not hold. */
  remedy: string;
}

export interface CheckResult {
  name: string;
  result: 'Passed' | 'Failed' | 'Skipped' | 'Unknown';
  message: string;
  remedy?: string;
}

export async function runCheck(name: string, check: Check, scratch: Scratch): Promise<CheckResult> {
  try {
    return { name, result: 'Passed', message: await check.run(scratch) };
  } catch (error) {
    const { message } = error as Error;
    if (error instanceof Unmet) {
      return { name, result: 'Failed', message, remedy: error.remedy ?? check.remedy };
    }
    return { name, result: error instanceof NotAssumed ? 'Skipped' : 'Unknown', message };
  }
}
