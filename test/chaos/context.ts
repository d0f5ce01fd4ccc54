import type { Cluster, Workload } from '../harness/index.js';
import type { Owner } from './owner.js';
import type { Scenario } from './scenario.js';
import type { Stage } from './stage.js';
import type { Feature } from './summary.js';
import type { Writes } from './writes.js';

/** What the parts of one trial share. */
export interface Context {
  stage: Stage;
  scenario: Scenario;
  cluster: Cluster;
  workload: Workload;
  owner: Owner;
  writes: Writes;
  /** The trial fails if it has not ended by then. */
  deadline: number;
  /** Adds a line to the trial's story. */
  note(line: string): void;
  /** Something to wait for once the rollout has ended. */
  beforeVerdict(wait: () => Promise<void>): void;
  /** Says that a feature really came into play. */
  saw(feature: Feature): void;
}
