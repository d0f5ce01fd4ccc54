import { once } from 'node:events';
import { createServer } from 'node:https';
import type { AddressInfo } from 'node:net';
import { path } from '../../core/objects/paths.js';
import { makeKeyPair } from '../../admission/certificate.js';
import type { Cluster } from '../harness/cluster.js';

const [GROUP, VERSION] = ['external.metrics.k8s.io', 'v1beta1'];
const API_SERVICES = '/apis/apiregistration.k8s.io/v1/apiservices';

/** Serves the external metric `load` to the autoscaler, from a map by namespace that the caller fills. */
export async function serveLoads(cluster: Cluster): Promise<Map<string, number>> {
  const { kube, namespace } = cluster;
  const loads = new Map<string, number>();
  const groupVersion = `${GROUP}/${VERSION}`;
  const answerTo = (url: string) => {
    if (url === `/apis/${groupVersion}`) {
      const resources = [
        { name: 'load', namespaced: true, kind: 'ExternalMetricValueList', verbs: ['get'] },
      ];
      return { kind: 'APIResourceList', apiVersion: 'v1', groupVersion, resources };
    }
    const load = loads.get(/\/namespaces\/([^/]+)\/load$/.exec(url)?.[1] ?? '');
    const items = [{ metricName: 'load', timestamp: new Date().toISOString(), value: `${load}` }];
    return (
      load && { kind: 'ExternalMetricValueList', apiVersion: groupVersion, metadata: {}, items }
    );
  };
  const pair = await makeKeyPair('localhost');
  const server = createServer(
    { cert: pair['tls.crt'], key: pair['tls.key'] },
    ({ url = '' }, response) => {
      const answer = answerTo(url.split('?')[0]!);
      response.writeHead(answer ? 200 : 404, { 'content-type': 'application/json' });
      response.end(JSON.stringify(answer ?? {}));
    },
  );
  await once(server.listen(0, '127.0.0.1'), 'listening');
  cluster.afterwards(() => server.close().closeAllConnections());

  const service = { name: 'metrics', namespace, port: (server.address() as AddressInfo).port };
  await kube.create(path('services', namespace), {
    metadata: { name: service.name },
    spec: { type: 'ExternalName', externalName: '127.0.0.1' },
  });
  const name = `${VERSION}.${GROUP}`;
  await kube.create(API_SERVICES, {
    metadata: { name },
    spec: {
      service,
      group: GROUP,
      version: VERSION,
      insecureSkipTLSVerify: true,
      groupPriorityMinimum: 100,
      versionPriority: 100,
    },
  });
  cluster.afterwards(() => kube.delete(`${API_SERVICES}/${name}`));
  return loads;
}

/** It wants as many replicas as the load says. To tell how far off it is, it reads `/scale`. */
export function autoscalerOf(kind: string, name: string) {
  const atOnce = {
    stabilizationWindowSeconds: 0,
    policies: [{ type: 'Pods', value: 10, periodSeconds: 1 }],
  };
  const external = {
    metric: { name: 'load' },
    target: { type: 'AverageValue', averageValue: '1' },
  };
  return {
    metadata: { name },
    spec: {
      scaleTargetRef: { apiVersion: 'apps/v1', kind, name },
      maxReplicas: 10,
      metrics: [{ type: 'External', external }],
      behavior: { scaleUp: atOnce, scaleDown: atOnce },
    },
  };
}
