/* What Stayput assumes of a kubelet and its runtime. Each check writes to a pod as a rollout would. */
import { formatDuration } from '../../core/api/duration.js';
import { KEYS } from '../../core/api/keys.js';
import { SINCE, lacks, minorOf } from '../../core/objects/features.js';
import { digestOf, repositoryOf, respell } from '../../core/objects/image.js';
import type { Pod } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import { hasReadyCondition, statusOf } from '../../core/objects/pod.js';
import { containerNamed } from '../../core/objects/template.js';
import { REFRESH_TAKES_MS } from '../../core/planner/select-batch.js';
import { describeMethodReason } from '../../core/reasons/method.js';
import { withRecord } from '../../core/stored/pod-record.js';
import { resizeStateOf } from '../../core/update/resize.js';
import { PULL_FAILURES } from '../../core/update/restart-check.js';
import { hasCode } from '../../kube/errors.js';
import { podPath } from '../../kube/pod-writes.js';
import type { Check } from './check.js';
import { NotAssumed, Unmet } from './errors.js';
import { APP, containerOf, exec, patchImage, restartOf, startPod, untilRestarted } from './pods.js';

const BYSTANDER = 'bystander';
const RECREATE = 'Set strategy: Recreate for the workloads on such nodes.';

export const newImage: Check = {
  remedy: RECREATE,
  async run(scratch) {
    const idle = { name: BYSTANDER, command: ['sleep', '3600'], readinessProbe: undefined };
    const containers = [containerOf(scratch), containerOf(scratch, idle)];
    const before = await startPod(scratch, 'image', { containers });
    await patchImage(scratch, before, scratch.settings.toImage);
    const after = await untilRestarted(scratch, before);
    if (restartsBetween(before, after, BYSTANDER) > 0) {
      throw new Unmet("the pod's other container restarted too");
    }
    if (before.status?.podIP !== after.status?.podIP) throw new Unmet('the pod got another IP');
    const restarts = restartsBetween(before, after, APP);
    if (restarts !== 1) throw new Unmet(`the container restarted ${restarts} times`);
    const [old, now] = [before, after].map((pod) => digestOf(statusOf(pod, APP)?.imageID));
    if (old === now) throw new Error('the two images have one digest, so this shows nothing');
    return 'one container restarted, and the pod kept its IP and its other container';
  },
};

export const sameDigest: Check = {
  remedy: 'Leave restartInPlace off, since it cannot restart a container on such nodes.',
  async run(scratch) {
    const before = await startPod(scratch, 'digest');
    const image = containerNamed(before.spec, APP)?.image ?? '';
    const { imageID } = statusOf(before, APP) ?? {};
    const respelled = respell(image, image, imageID);
    if (!respelled) throw new Unmet(`the runtime reports no digest of ${image}, only "${imageID}"`);
    await patchImage(scratch, before, respelled);
    const isSeen = restartOf(scratch, await untilRestarted(scratch, before)) === 'replaced';
    const caveat = isSeen ? '' : ', which a rollout can confirm only by waiting a minute';
    return `another name of the same image restarted the container${caveat}`;
  },
};

export const failedPull: Check = {
  remedy: `Set prePull: true, so that no pod gets an image that cannot be pulled.`,
  async run(scratch) {
    const { fromImage } = scratch.settings;
    const pod = await startPod(scratch, 'pull');
    await patchImage(scratch, pod, `${repositoryOf(fromImage)}:0-missing`);
    const failed = await scratch.find<Pod>('pods', pod.metadata.name, (latest) =>
      PULL_FAILURES.includes(statusOf(latest, APP)?.state?.waiting?.reason ?? ''),
    );
    if (!failed) throw scratch.overdue('the pod did not say that a missing image cannot be pulled');
    if (hasReadyCondition(failed)) throw new Unmet('the pod says Ready with no container');
    await patchImage(scratch, pod, fromImage);
    await untilRestarted(scratch, pod);
    return 'a missing image was reported, and the old one ran again';
  },
};

export const resize: Check = {
  remedy: 'Set strategy: Recreate for a change of CPU or memory, which saves the failed try.',
  async run(scratch) {
    const { kube, settings } = scratch;
    const kubelet = minorOf(settings.node.status?.nodeInfo?.kubeletVersion);
    if (lacks(settings.minor, 'resize') || lacks(kubelet, 'resize')) {
      throw new NotAssumed(`before Kubernetes 1.${SINCE.resize}, such a pod is recreated`);
    }
    const before = await startPod(scratch, 'resize');
    const resources = {
      requests: { cpu: '20m', memory: '48Mi' },
      limits: { cpu: '200m', memory: '48Mi' },
    };
    const generation = (before.metadata.generation ?? 0) + 1;
    const asked = { for: '', at: Date.now(), generation, resources: { [APP]: resources } };
    const annotations = withRecord({ resize: { ...asked, restarts: {} } });
    await kube.patch(podPath(before), { metadata: { annotations } });
    const spec = { containers: [{ name: APP, resources }] };
    await kube.patch(podPath(before, 'resize'), { spec }, { as: 'strategic' }).catch((error) => {
      throw hasCode(error, 404, 422) ? new Unmet(error.message) : error;
    });
    const after = await scratch.find<Pod>('pods', before.metadata.name, (pod) =>
      ['done', 'impossible'].includes(resizeStateOf(pod).kind),
    );
    if (!after) throw scratch.overdue('the node had not applied the resize');
    const state = resizeStateOf(after);
    if (state.kind === 'impossible') throw new Unmet(describeMethodReason(state.reason));
    if (restartsBetween(before, after, APP) > 0) throw new Unmet('the container restarted');
    return 'the container got more CPU and memory, with no restart';
  },
};

export const longExec: Check = {
  remedy:
    'Raise the idle timeout of the proxies around the API server, or have long hooks print as they go.',
  async run(scratch) {
    const pod = await startPod(scratch, 'exec');
    const first = await exec(scratch, pod, ['true']);
    if (!first.passed) throw new Unmet(first.text, 'Use http or activity hooks, and no recipe.');
    const [start, { execMs }] = [Date.now(), scratch.settings];
    const command = ['sleep', `${Math.ceil(execMs / 1000)}`];
    const { passed, text } = await exec(scratch, pod, command, execMs).catch((error: Error) => ({
      passed: false,
      text: error.message,
    }));
    const lasted = formatDuration(Date.now() - start);
    if (!passed) throw new Unmet(`after ${lasted} of silence, ${text}`);
    return `a command that was silent for ${lasted} gave its exit code`;
  },
};

export const freshConfig: Check = {
  remedy: 'Leave restartInPlace off, so that new config gets a new pod.',
  async run(scratch) {
    const { kube, namespace } = scratch;
    const name = scratch.nameOf('config');
    await scratch.create('configmaps', name, { data: { value: 'old' } });
    const pod = await startPod(scratch, 'config', {
      volumes: [{ name: 'config', configMap: { name } }],
      containers: [
        containerOf(scratch, { volumeMounts: [{ name: 'config', mountPath: '/config' }] }),
      ],
    });
    // A kubelet looks at a pod several times just after its start, which would refresh the file too.
    await scratch.sleep(REFRESH_TAKES_MS);
    await kube.patch(path('configmaps', namespace, name), { data: { value: 'new' } });
    await kube.patch(podPath(pod), { metadata: { annotations: { [KEYS.wake]: 'true' } } });
    await scratch.sleep(REFRESH_TAKES_MS);
    const { passed, text, output } = await exec(scratch, pod, ['cat', '/config/value']);
    if (!passed) throw new Error(`cat: ${text}`);
    const when = `${formatDuration(REFRESH_TAKES_MS)} after its pod was annotated`;
    if (output !== 'new') throw new Unmet(`a ConfigMap's file was still old ${when}`);
    return `a ConfigMap's file was new ${when}`;
  },
};

function restartsBetween(before: Pod, after: Pod, container: string): number {
  const countOf = (pod: Pod): number => statusOf(pod, container)?.restartCount ?? 0;
  return countOf(after) - countOf(before);
}
