/** A change that no running pod can take. */
export function newEnv(value = 'new', image?: string) {
  const app = { name: 'app', image, env: [{ name: 'MODE', value }] };
  return { patch: { spec: { template: { spec: { containers: [app] } } } } };
}

export function rolling(maxSurge: number, maxUnavailable: number) {
  return { strategy: { type: 'RollingUpdate', rollingUpdate: { maxSurge, maxUnavailable } } };
}

export function onDelete(options: object = {}) {
  return {
    metadata: { annotations: { 'stayput.dev/rollout': JSON.stringify(options) } },
    spec: { updateStrategy: { type: 'OnDelete' } },
  };
}

export function newImage(image: string) {
  return { spec: { template: { spec: { containers: [{ name: 'app', image }] } } } };
}
