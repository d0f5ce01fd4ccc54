// CPU is what limits the suite and the chaos run.
import { spawnSync } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';
import { SMALL_SERVER } from '../../local/temporal/dev-server.js';

export const TEST_TEMPORAL = {
  ...SMALL_SERVER,
  // SQLite takes IDs of any length. This is the most that MySQL and PostgreSQL store.
  'limit.maxIDLength': 255,
};

/** The chaos run keeps Temporal's default of passing every activity through the task queue. */
export const THRIFTY_TEMPORAL = { ...SMALL_SERVER, 'system.enableActivityEagerExecution': false };

/** Makes the programs that start from now on collect garbage and switch threads less often. */
export function saveCpu(): void {
  process.env.GOGC ??= '400';
  // Memory and stacks that a server has given back are paid for again at its next request.
  process.env.GODEBUG ??= 'madvdontneed=0,gcshrinkstackoff=1,memprofilerate=0';
  process.env.GOMAXPROCS ??= String(Math.ceil(availableParallelism() / 2));
  if (process.platform !== 'linux') return;
  // A process that is woken waits for its turn, and timers that are due together fire together.
  spawnSync('chrt', ['--batch', '--pid', '0', `${process.pid}`]);
  writeFileSync('/proc/self/timerslack_ns', '1000000');
}
