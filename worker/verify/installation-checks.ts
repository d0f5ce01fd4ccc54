/* These change managed StatefulSets as Helm would, and leave the rest to the workers that are installed. */
import { KEYS } from '../../core/api/keys.js';
import { rolloutName } from '../../core/guard/objects.js';
import type { Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { statusOf } from '../../core/objects/pod.js';
import { type RolloutObject, conditionOf } from '../../core/objects/rollout-object.js';
import { containerNamed } from '../../core/objects/template.js';
import { hasCode } from '../../kube/errors.js';
import { podPath } from '../../kube/pod-writes.js';
import type { Check } from './check.js';
import { Unmet } from './errors.js';
import { APP, templateOf, untilStarted } from './pods.js';
import type { Scratch } from './scratch.js';

const ENDED = ['Succeeded', 'Stalled', 'RolledBack', 'Refused'];
const INSTALL = 'Install the chart. If its workers serve only some namespaces, name one with -n.';
const SEE_LOGS = "See the workers' logs.";
const VERSION = 'app.kubernetes.io/version';

export const guard: Check = {
  remedy: 'See the condition Guarded in kubectl get stay -o wide, and the value guard.enabled.',
  async run(scratch) {
    const { name, pod } = await startManaged(scratch, 'guard', {});
    // A label needs nothing of the node, and a rolling update would recreate the pod for it.
    await change(scratch, name, { metadata: { labels: { [VERSION]: '2' } } });
    const isChanged = ({ metadata }: Pod): boolean => metadata.labels?.[VERSION] === '2';
    const changed = await scratch.find('pods', pod.metadata.name, isChanged);
    if (!changed) throw scratch.overdue('the pod had not been changed', SEE_LOGS);
    if (changed.metadata.uid !== pod.metadata.uid) throw new Unmet('the pod was recreated');
    await untilUpdatedInPlace(scratch, name, pod);
    return "the StatefulSet's controller left a changed pod to Stayput";
  },
};

export const webhook: Check = {
  remedy:
    "Set pins.enabled, and let the API server reach the workers on pins.port, which a private cluster's firewall may block.",
  async run(scratch) {
    const { name, pod } = await startManaged(scratch, 'webhook', { steps: ['pause'] });
    await change(scratch, name, newImage(scratch));
    const { status } = await untilPhase(scratch, name, ['Waiting', ...ENDED]);
    if (status?.phase !== 'Waiting') {
      throw new Error(`the rollout did not wait: ${status?.message}`);
    }
    await scratch.kube.delete(podPath(pod));
    const isNew = ({ metadata }: Pod): boolean => metadata.uid !== pod.metadata.uid;
    const successor = await scratch.find('pods', pod.metadata.name, isNew);
    if (!successor) throw scratch.overdue('a lost pod had not been created again');
    if (imageOf(successor) !== imageOf(pod)) {
      throw new Unmet('a pod that was lost at a pause came back on the new template');
    }
    return 'a pod that was lost at a pause came back on the old template';
  },
};

export const rollout: Check = {
  remedy: 'Mend what the other checks have found.',
  async run(scratch) {
    const { name, pod } = await startManaged(scratch, 'rollout', {});
    await change(scratch, name, newImage(scratch));
    const after = await untilUpdatedInPlace(scratch, name, pod);
    if (statusOf(after, APP)?.imageID === statusOf(pod, APP)?.imageID) {
      throw new Unmet('the rollout succeeded, and the pod runs the old image');
    }
    return 'the workers gave a managed StatefulSet a new image, in place';
  },
};

/** Resolves once its one pod is ready and it is guarded. */
async function startManaged(
  scratch: Scratch,
  part: string,
  options: object,
): Promise<{ name: string; pod: Pod }> {
  const name = scratch.nameOf(part);
  await scratch.create('statefulsets', name, {
    metadata: { annotations: { [KEYS.rollout]: JSON.stringify(options) } },
    spec: {
      selector: { matchLabels: scratch.labelsOf(name) },
      template: templateOf(scratch, name),
    },
  });
  const pod = await untilStarted(scratch, `${name}-0`);
  const guarded = (): ReturnType<typeof conditionOf> =>
    conditionOf(scratch.get('rollouts', objectNameOf(name)), 'Guarded');
  const isGuarded = await scratch
    .holds('rollouts', () => guarded()?.status === 'True')
    .catch((error: unknown) => {
      throw hasCode(error, 404) ? new Unmet('Stayput is not installed', INSTALL) : error;
    });
  if (isGuarded) return { name, pod };
  const why = guarded()?.message;
  throw why
    ? scratch.overdue(`the workload was not guarded: ${why}`, guard.remedy)
    : scratch.overdue('no worker had taken up a managed workload', INSTALL);
}

function newImage({ settings }: Scratch): object {
  return { spec: { containers: [{ name: APP, image: settings.toImage }] } };
}

async function change({ kube, namespace }: Scratch, name: string, template: object): Promise<void> {
  const options = { as: 'strategic', query: { fieldManager: 'stayput-verify' } } as const;
  await kube.patch(path('statefulsets', namespace, name), { spec: { template } }, options);
}

async function untilPhase(
  scratch: Scratch,
  name: string,
  phases: string[],
): Promise<RolloutObject> {
  const hasPhase = ({ status }: RolloutObject): boolean =>
    status?.run !== undefined && phases.includes(status.phase ?? '');
  const object = await scratch.find('rollouts', objectNameOf(name), hasPhase);
  if (object) return object;
  const { status } = scratch.get<RolloutObject>('rollouts', objectNameOf(name)) ?? {};
  if (status?.run) throw scratch.overdue(`the rollout said: ${status.message}`);
  throw scratch.overdue('no rollout had started', SEE_LOGS);
}

async function untilUpdatedInPlace(scratch: Scratch, name: string, before: Pod): Promise<Pod> {
  const { status } = await untilPhase(scratch, name, ENDED);
  const after = await scratch.kube.find<Pod>(podPath(before));
  if (after?.metadata.uid !== before.metadata.uid) {
    throw new Unmet(`the pod was recreated (${status?.pods?.[0]?.why ?? status?.message})`);
  }
  if (status?.phase !== 'Succeeded') throw new Unmet(`${status?.phase}: ${status?.message}`);
  return after;
}

function objectNameOf(name: string): string {
  return rolloutName({ kind: 'StatefulSet', name, namespace: '' });
}

function imageOf({ spec }: Pod): string | undefined {
  return containerNamed(spec, APP)?.image;
}
