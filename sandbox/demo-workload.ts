import { setTimeout as sleep } from 'node:timers/promises';
import { Kube } from '../kube/client.js';
import type { SandboxAddress } from './index.js';

const REPLICAS = 4;
const READY_WITHIN_MS = 60_000;
const SETS = '/apis/apps/v1/namespaces/default/statefulsets';
const CORE = '/api/v1/namespaces/default';

const labels = { app: 'cache' };
const sample = {
  apiVersion: 'apps/v1',
  kind: 'StatefulSet',
  metadata: { name: 'cache' },
  spec: {
    replicas: REPLICAS,
    serviceName: 'cache',
    podManagementPolicy: 'Parallel',
    selector: { matchLabels: labels },
    template: {
      metadata: { labels },
      spec: {
        containers: [
          {
            name: 'app',
            image: 'cache:1',
            readinessProbe: { tcpSocket: { port: 6379 } },
            volumeMounts: [{ name: 'data', mountPath: '/data' }],
          },
        ],
      },
    },
    volumeClaimTemplates: [
      {
        metadata: { name: 'data' },
        spec: { accessModes: ['ReadWriteOnce'], resources: { requests: { storage: '1Gi' } } },
      },
    ],
  },
};

/** A pod of the sample as the API server has it. */
export interface SamplePod {
  name: string;
  uid: string;
  node: string;
  ip: string;
  claim: string;
  claimUid: string;
  /** The image in the container's status. */
  image: string;
}

interface Listed {
  metadata: { name: string; uid: string };
  spec: { nodeName?: string; volumes?: { persistentVolumeClaim?: { claimName: string } }[] };
  status: { podIP?: string; containerStatuses?: { image: string }[] };
}

/** Creates the StatefulSet `cache`, and returns when its pods are ready. */
export async function deploySample(sandbox: SandboxAddress, signal: AbortSignal): Promise<void> {
  const kube = new Kube({ kubeconfig: sandbox.kubeconfig });
  const deadline = Date.now() + READY_WITHIN_MS;
  try {
    let set = await kube.create<{ status?: { readyReplicas?: number } }>(SETS, sample);
    while (set.status?.readyReplicas !== REPLICAS) {
      if (Date.now() > deadline) throw new Error("The sample's pods did not become ready.");
      await sleep(100, undefined, { signal });
      set = await kube.get(`${SETS}/cache`);
    }
  } finally {
    kube.close();
  }
}

export async function readSample(sandbox: SandboxAddress): Promise<SamplePod[]> {
  const kube = new Kube({ kubeconfig: sandbox.kubeconfig });
  try {
    const pods = await kube.get<{ items: Listed[] }>(`${CORE}/pods`);
    const claims = await kube.get<{ items: Listed[] }>(`${CORE}/persistentvolumeclaims`);
    return pods.items.map(({ metadata: { name, uid }, spec, status }) => {
      const mounted = spec.volumes?.find((volume) => volume.persistentVolumeClaim);
      const claim = mounted?.persistentVolumeClaim?.claimName ?? '';
      const claimUid =
        claims.items.find((each) => each.metadata.name === claim)?.metadata.uid ?? '';
      const image = status.containerStatuses?.[0]?.image.split('/').at(-1) ?? '';
      return {
        name,
        uid,
        node: spec.nodeName ?? '',
        ip: status.podIP ?? '',
        claim,
        claimUid,
        image,
      };
    });
  } finally {
    kube.close();
  }
}
