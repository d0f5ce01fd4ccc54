import { setMaxListeners } from 'node:events';
import { Refusal } from '../../core/api/refusal.js';
import { RELEASE } from '../../core/api/release.js';
import { listOf } from '../../core/api/text.js';
import { minorOf } from '../../core/objects/features.js';
import { isNodeReady } from '../../core/objects/node-fit.js';
import type { Node } from '../../core/objects/objects.js';
import { path } from '../../core/objects/paths.js';
import type { Kube } from '../../kube/client.js';
import { type ClusterOptions, inCluster } from '../install/cluster.js';
import { type Check, type CheckResult, runCheck } from './check.js';
import { guard, rollout, webhook } from './installation-checks.js';
import { failedPull, freshConfig, longExec, newImage, resize, sameDigest } from './node-checks.js';
import { Scratch } from './scratch.js';
import { traffic } from './traffic-check.js';

const CHECKS = new Map<string, Check>([
  ['image', newImage],
  ['same-digest', sameDigest],
  ['failed-pull', failedPull],
  ['resize', resize],
  ['exec', longExec],
  ['traffic', traffic],
  ['config', freshConfig],
  ['guard', guard],
  ['webhook', webhook],
  ['rollout', rollout],
]);

export interface VerifyOptions extends ClusterOptions {
  /** Default: a new one, which is deleted afterwards. */
  namespace?: string;
  node?: string;
  skip?: string[];
  fromImage: string;
  toImage: string;
  timeout?: number;
  execTime?: number;
}

export interface Verification {
  node: string;
  versions: Record<'stayput' | 'apiServer' | 'kubelet' | 'runtime' | 'os' | 'kernel', string>;
  checks: CheckResult[];
}

/** Makes every check at once. It removes what it has made also when the signal ends it. */
export function verify(
  options: VerifyOptions,
  signal: AbortSignal,
  tell: (progress: string) => void,
): Promise<Verification> {
  const { skip = [], fromImage, toImage, timeout: timeoutMs = 60_000 } = options;
  // Many load balancers end a connection that has been idle for a minute.
  const { execTime: execMs = 70_000 } = options;
  const unknown = skip.find((name) => !CHECKS.has(name));
  if (unknown !== undefined) {
    throw new Refusal(
      `There is no check "${unknown}", only ${listOf([...CHECKS.keys()], CHECKS.size)}.`,
    );
  }
  const chosen = [...CHECKS].filter(([name]) => !skip.includes(name));
  if (chosen.length === 0) throw new Refusal('--skip leaves no check.');
  if (!fromImage.trim() || !toImage.trim()) {
    throw new Refusal('--from-image and --to-image must name an image.');
  }
  if (fromImage === toImage) throw new Refusal('--from-image and --to-image must differ.');
  // Every check listens to it at once, which Node would report as a leak.
  setMaxListeners(0, signal);
  return inCluster(options, 'verify', async (kube) => {
    const node = await chooseNode(kube, options.node);
    const { gitVersion } = await kube.get<{ gitVersion: string }>('/version');
    const minor = minorOf(gitVersion);
    const settings = { node, minor, fromImage, toImage, timeoutMs, execMs, signal };
    const scratch = new Scratch(kube, settings, options.namespace);
    try {
      await scratch.open();
      tell(`Checking node ${node.metadata.name}, in namespace ${scratch.namespace}.`);
      const checks = await Promise.all(
        chosen.map(([name, check]) => runCheck(name, check, scratch)),
      );
      signal.throwIfAborted();
      return { node: node.metadata.name, versions: versionsOf(node, gitVersion), checks };
    } finally {
      await scratch.close();
    }
  });
}

async function chooseNode(kube: Kube, name: string | undefined): Promise<Node> {
  if (name !== undefined) {
    const node = name ? await kube.find<Node>(path('nodes', undefined, name)) : undefined;
    if (!node) throw new Refusal(`There is no node "${name}".`);
    if (!isNodeReady(node)) throw new Refusal(`Node ${name} is not ready.`);
    return node;
  }
  for await (const { items } of kube.pages<Node>(path('nodes'), {
    labelSelector: 'kubernetes.io/os!=windows',
  })) {
    const node = items.find((each) => isNodeReady(each) && !each.spec?.taints?.length);
    if (node) return node;
  }
  throw new Refusal('No node is ready and free of taints. Name one with --node.');
}

function versionsOf({ status }: Node, apiServer: string): Verification['versions'] {
  const { kubeletVersion, containerRuntimeVersion, osImage, kernelVersion } =
    status?.nodeInfo ?? {};
  return {
    stayput: RELEASE,
    apiServer,
    kubelet: kubeletVersion ?? '',
    runtime: containerRuntimeVersion ?? '',
    os: osImage ?? '',
    kernel: kernelVersion ?? '',
  };
}
