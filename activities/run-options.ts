import type { Options, WrittenOptions } from '../core/api/spec.js';
import type { OptionSources } from '../core/api/status.js';
import type { ObservedWorkload } from '../core/objects/objects.js';
import { readOwnOptions } from '../core/options/managed.js';
import {
  type PolicyReading,
  countedPolicies,
  vetPolicies,
} from '../core/options/policy-reading.js';
import { type RunKind, resolveOptions } from '../core/options/resolve-options.js';
import { readPolicies } from '../kube/attachments.js';
import type { Policy, Runtime } from './runtime.js';

export interface RunOptions {
  options: Options;
  /** Absent if the run keeps the options that it had. */
  optionsFrom?: OptionSources;
  notes: string[];
}

export interface OptionsRequest {
  run: RunKind;
  written: WrittenOptions;
  ignoreWorkloadOptions?: boolean;
  /** A worker started the run, and sent the options that the workload had then. */
  byWorker?: boolean;
  /** The options that the run has had so far, when it prepares its request again. */
  kept?: Options;
}

export async function policiesOf(
  { kube, policy }: Runtime,
  namespace: string,
): Promise<PolicyReading> {
  return policy.ignoresPolicies ? { kind: 'counted', policies: [] } : readPolicies(kube, namespace);
}

/** The one place where a run gets its options. */
export function optionsOfRun(
  { policy: { policyQueues } }: { policy: Partial<Policy> },
  observed: ObservedWorkload,
  reading: PolicyReading,
  { run, written, ignoreWorkloadOptions, byWorker, kept }: OptionsRequest,
): RunOptions {
  if (kept) return { options: kept, notes: [] };
  const counted = { ...observed, policies: countedPolicies(reading), policyQueues };
  const notes = ignoreWorkloadOptions ? [] : vetPolicies(observed, reading);
  const own = ignoreWorkloadOptions ? undefined : readOwnOptions(counted);
  const { options, from } = resolveOptions(own, byWorker && own ? {} : written, run);
  return { options, optionsFrom: from, notes };
}
