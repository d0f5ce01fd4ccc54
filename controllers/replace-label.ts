import { recordEvent } from '../activities/events/record-event.js';
import { type Run, describeRun, latestRun } from '../client/runs.js';
import { type Target, lockId, nameOf } from '../core/api/target.js';
import { pathOf } from '../core/kinds/index.js';
import type { Pod, Workload } from '../core/objects/objects.js';
import { path } from '../core/objects/paths.js';
import { KEYS } from '../core/stored/keys.js';
import type { Kube } from '../kube/client.js';
import { unless } from '../kube/errors.js';
import { Watch } from '../kube/watch.js';
import { workloadOf } from './pod-owner.js';
import { ReconcileLoops } from './reconcile-loops.js';
import {
  type ControllerContext,
  startUnlessRunning,
  temporalOf,
  triggerOf,
  untilClosed,
} from './start-workflow.js';

const REASON = `the label ${KEYS.replace}`;

/** Replaces each pod that is labelled `stayput.dev/replace=true`, keeping its claims. */
export function watchReplaceLabels(context: ControllerContext): { stop(): void } {
  const { runtime, log } = context;
  const loops = new ReconcileLoops(log);
  const watches = (runtime.policy.namespaces ?? [undefined]).map(
    (namespace) =>
      new Watch<Pod>(runtime.kube, path('pods', namespace), {
        query: { labelSelector: `${KEYS.replace}=true` },
        onChange(pod, before) {
          if (!pod) loops.changed(before?.metadata.uid ?? '');
          else if (!before) {
            loops.changed(pod.metadata.uid, (gone) => reconcile(context, pod, gone));
          }
        },
      }),
  );
  return {
    stop(): void {
      for (const watch of watches) watch.stop();
      loops.stop();
    },
  };
}

async function reconcile(
  context: ControllerContext,
  pod: Pod,
  gone: AbortSignal,
): Promise<boolean> {
  const { runtime, taskQueue, log } = context;
  const { name, namespace, uid } = pod.metadata;
  const target = await workloadOf(runtime.kube, pod);
  if (!target) {
    log.warn({ namespace, pod: name }, `Ignoring ${REASON}: no workload controls this pod`);
    return false;
  }
  const temporal = temporalOf(context);
  const id = lockId(taskQueue, target);
  let run = await latestRun(temporal, id);
  if (run?.state !== 'Running') {
    if (!(await isStillLabelled(runtime.kube, pod))) return false;
    const workload = await runtime.kube.find<Workload>(pathOf(target));
    if (workload?.spec.template.metadata?.labels?.[KEYS.replace] === 'true') {
      const why = `the template of ${nameOf(target)} has ${REASON}, so every new pod would have it too`;
      return giveUp(context, target, pod, why);
    }
    const request = {
      target,
      pods: [name],
      podUids: { [name]: uid },
      volumes: 'keep',
      reason: REASON,
    };
    await startUnlessRunning(temporal, 'replace', request, { reason: REASON, trigger: uid });
    run = await describeRun(temporal, id);
  }
  await untilClosed(temporal, run, gone);
  if (gone.aborted || triggerOf(run) !== uid) return true;
  const ended = await describeRun(temporal, id, run.runId);
  // A superseded run did not fail, so the pod is tried again.
  if (ended.memo.status?.phase === 'Superseded') return true;
  return (
    (await isStillLabelled(runtime.kube, pod)) &&
    giveUp(context, target, pod, failureMessage(ended))
  );
}

/** Compares UIDs, because a StatefulSet's new pod has the old one's name. */
async function isStillLabelled(kube: Kube, { metadata }: Pod): Promise<boolean> {
  const now = (await kube.find<Pod>(path('pods', metadata.namespace, metadata.name)))?.metadata;
  return (
    now?.uid === metadata.uid && now.labels?.[KEYS.replace] === 'true' && !now.deletionTimestamp
  );
}

function failureMessage({ state, memo }: Run): string {
  return state === 'Terminated' || !memo.status
    ? `the workflow ended as ${state}`
    : memo.status.message.replace(/\.$/, '');
}

/** Says why in an Event, and removes the label so that no worker tries again. */
async function giveUp(
  { runtime }: ControllerContext,
  target: Target,
  { metadata: { name, namespace, uid } }: Pod,
  why: string,
): Promise<false> {
  const message = `${name} was not replaced: ${why}. To try again, label it again.`;
  const event = { reason: 'NotReplaced', message, warning: true, key: `${uid} ${message}` };
  await unless([403, 404], recordEvent(runtime, target, event));
  const patch = { metadata: { uid, labels: { [KEYS.replace]: null } } };
  await unless([404, 409, 422], runtime.kube.patch(path('pods', namespace, name), patch));
  return false;
}
