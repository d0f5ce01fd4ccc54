import type { FollowOptions } from '../client/follow.js';
import type { Report, RunReport } from '../client/report.js';
import type { Stayput } from '../client/stayput.js';
import { Refusal } from '../core/api/refusal.js';
import type { Subject } from '../core/api/subject.js';
import type { Target } from '../core/api/target.js';
import type { Intent } from '../local/session.js';
import { type GlobalFlags, type ViaFlags, namespaceIn } from './flags.js';
import { readSubject } from './input/target.js';
import type { ViaKubernetes } from './via-kubernetes/index.js';

/**
 * Imports the client late, so that bad input is refused quickly. Exiting closes the connection.
 * `target` and `intent` are for `--local`.
 */
export async function connect(
  flags: GlobalFlags & { by?: string },
  target?: Target,
  intent: Intent = 'start',
): Promise<Stayput> {
  if (flags.local) return flags.local.connect(target, intent);
  const { profile, address, taskQueue, codec, workerTimeout, by: user } = flags;
  const library = await import('../client/stayput.js');
  return library.connect({
    profile,
    address,
    taskQueue,
    codec,
    user,
    workerTimeoutMs: workerTimeout,
  });
}

type Flags = GlobalFlags & ViaFlags & { by?: string };

/** The calls that work with both values of `--via`. */
export type Way = Pick<Stayput, 'status' | 'wait' | 'list' | 'signal' | 'plan' | 'planAll'> & {
  /** Only Kubernetes can be asked which workloads there are. */
  select?: ViaKubernetes['select'];
  follow(report: RunReport, options: FollowOptions): Promise<Report>;
};

/** The namespace is undefined if the way is Temporal, and neither `-n` nor the context names one. */
export async function connectVia(flags: Flags): Promise<{ way: Way; namespace?: string }> {
  const { via, kubeconfig, context, workerTimeout } = flags;
  const namespace = namespaceIn(flags);
  if (via !== 'kubernetes') {
    if (kubeconfig === undefined && context === undefined) {
      return { way: await connect(flags), namespace };
    }
    throw new Refusal('--kubeconfig and --context need --via kubernetes.');
  }
  if (flags.by !== undefined) {
    throw new Refusal(
      '--via kubernetes signs with your Kubernetes user name, so it takes no --by.',
    );
  }
  const library = await import('./via-kubernetes/index.js');
  const way = new library.ViaKubernetes({ kubeconfig, context }, workerTimeout);
  return { way, namespace: namespace ?? way.namespace };
}

/** Reads the target first, so that bad input is refused before any connection is made. */
export async function connectTo(
  words: string[],
  flags: Flags,
  intent: Intent,
): Promise<{ way: Way; subject: Subject }> {
  const subject = readSubject(words, namespaceIn(flags));
  return { way: await connectFor(subject, flags, intent), subject };
}

export async function connectFor(subject: Subject, flags: Flags, intent: Intent): Promise<Way> {
  if (!flags.local) return (await connectVia(flags)).way;
  if ('fleet' in subject) throw new Refusal('--local takes a workload, not a fleet.');
  return connect(flags, subject, intent);
}
