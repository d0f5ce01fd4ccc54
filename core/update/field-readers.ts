import type { Container, PodSpec } from '../objects/objects.js';
import {
  allContainers,
  containerNamed,
  isSidecar,
  longRunningContainers,
} from '../objects/template.js';

type Volume = NonNullable<PodSpec['volumes']>[number];

/** What an env var or a file of a downward API volume is filled from. */
export interface Source {
  fieldRef?: { fieldPath: string };
  resourceFieldRef?: { containerName?: string; resource: string };
}

/** A container that has read a value of its pod, and will not see it change. */
export interface Reader {
  container: Container;
  through: 'env' | 'volume';
}

function initContainersOf(spec: PodSpec | undefined): Container[] {
  return (spec?.initContainers ?? []).filter((container) => !isSidecar(container));
}

export function envReadersOf(
  spec: PodSpec | undefined,
  reads: (source: Source, container: Container) => boolean,
): Reader[] {
  return allContainers(spec)
    .filter((each) => each.env?.some(({ valueFrom }) => valueFrom && reads(valueFrom, each)))
    .map((container) => ({ container, through: 'env' }));
}

/**
 * The kubelet keeps a downward API volume up to date, but a mount with a subPath, or an init
 * container that has ended, never sees the new value.
 */
export function volumeReadersOf(
  spec: PodSpec | undefined,
  reads: (source: Source, container: Container) => boolean,
): Reader[] {
  const ended = initContainersOf(spec);
  return allContainers(spec)
    .filter((container) =>
      container.volumeMounts?.some(({ name, subPath, subPathExpr }) => {
        if (!subPath && !subPathExpr && !ended.includes(container)) return false;
        return sourcesOf(spec?.volumes?.find((volume) => volume.name === name))
          .flatMap(({ downwardAPI }) => downwardAPI?.items ?? [])
          .filter(({ path }) => !subPath || `${path}/`.startsWith(`${subPath}/`))
          .some((item) => reads(item, container));
      }),
    )
    .map((container) => ({ container, through: 'volume' }));
}

/** A volume as the list of sources that a projected volume would have. */
function sourcesOf(
  volume: Volume | undefined,
): NonNullable<NonNullable<Volume['projected']>['sources']> {
  const { configMap, secret, downwardAPI, projected } = volume ?? {};
  return (
    projected?.sources ?? [
      { configMap, downwardAPI, secret: secret && { name: secret.secretName } },
    ]
  );
}

/** The ConfigMaps and Secrets that a container mounts or takes env from. */
export function configOf(spec: PodSpec | undefined, container: Container): string[] {
  const { volumeMounts = [], envFrom = [], env = [] } = container;
  const references = [
    ...volumeMounts.flatMap(({ name }) => sourcesOf(spec?.volumes?.find((v) => v.name === name))),
    ...envFrom.map((each) => ({ configMap: each.configMapRef, secret: each.secretRef })),
    ...env.map(({ valueFrom }) => ({
      configMap: valueFrom?.configMapKeyRef,
      secret: valueFrom?.secretKeyRef,
    })),
  ];
  const names = references.flatMap(({ configMap, secret }) => [
    ...(configMap ? [`ConfigMap ${configMap.name}`] : []),
    ...(secret ? [`Secret ${secret.name}`] : []),
  ]);
  return [...new Set(names)];
}

export function mountsConfig(spec: PodSpec | undefined, name: string): boolean {
  const { volumeMounts } = containerNamed(spec, name) ?? {};
  return configOf(spec, { name, volumeMounts }).length > 0;
}

/** The ConfigMaps and Secrets that the pods of both templates read. */
export function sharedConfigOf(a: PodSpec | undefined, b: PodSpec | undefined): string[] {
  const readBy = (spec: PodSpec | undefined): string[] =>
    allContainers(spec).flatMap((container) => configOf(spec, container));
  const ofB = readBy(b);
  return [...new Set(readBy(a))].filter((name) => ofB.includes(name));
}

/**
 * The emptyDirs in which a container may have put a copy of its config. They outlive a restart, and
 * some start scripts make that copy only if it is missing.
 */
export function configCopiesOf(spec: PodSpec | undefined, container: Container): string[] {
  if (configOf(spec, container).length === 0) return [];
  const names = (container.volumeMounts ?? [])
    .filter(({ name, mountPath, readOnly }) => {
      const emptyDir = spec?.volumes?.find((volume) => volume.name === name)?.emptyDir;
      const isSharedMemory =
        /^\/dev\/shm\/?$/.test(mountPath) || emptyDir?.medium?.startsWith('HugePages');
      return emptyDir && !readOnly && !isSharedMemory;
    })
    .map(({ name }) => name);
  return [...new Set(names)];
}

interface InitConfig {
  container: string;
  reads: string[];
  /**
   * The ConfigMaps and Secrets that no running container reads. A restart in place does not apply
   * them.
   */
  initOnly: string[];
}

/** The init containers that read ConfigMaps or Secrets. */
export function initConfigOf(spec: PodSpec | undefined): InitConfig[] {
  const reread = new Set(longRunningContainers(spec).flatMap((each) => configOf(spec, each)));
  return initContainersOf(spec).flatMap((init) => {
    const reads = configOf(spec, init);
    const initOnly = reads.filter((name) => !reread.has(name));
    return reads.length > 0 ? [{ container: init.name, reads, initOnly }] : [];
  });
}
