import { listOf } from '../api/text.js';
import { diff } from '../objects/diff.js';
import type { Resources } from '../objects/objects.js';

/** One difference between a pod, or its template, and the target template. */
export type Change =
  | { kind: 'image'; container: string }
  | { kind: 'initImage'; container: string }
  /** The init container is listed in `skipInit`. */
  | { kind: 'skippedInitImage'; container: string }
  | { kind: 'resources'; container: string; resources: string[] }
  | { kind: 'label' | 'annotation'; key: string }
  /** The annotation that `kubectl rollout restart` sets. */
  | { kind: 'restart' }
  /** The env var that Reloader sets when a ConfigMap or Secret has changed. */
  | { kind: 'reloaded'; variable: string }
  | { kind: 'addedToleration' | 'removedToleration' }
  | { kind: 'addedContainer' | 'removedContainer'; container: string; init: boolean }
  /** `names` is empty if the order has changed, or if a name occurs twice in the list. */
  | { kind: 'env'; container: string; init: boolean; names: string[] }
  | { kind: 'containerField'; container: string; init: boolean; path: string }
  | { kind: 'podField'; path: string }
  | { kind: 'readByWebhook'; change: Change }
  | { kind: 'readByEnv' | 'readBySubPath' | 'readByInit'; change: Change; container: string }
  /** `config` names the ConfigMaps and Secrets that no running container reads. */
  | { kind: 'initOnlyConfig'; change: Change; container: string; config: string[] }
  /** `volumes` names the emptyDirs that a container which reads config can write to. */
  | { kind: 'configCopy'; change: Change; container: string; volumes: string[] }
  /** A restart of a container whose image is pulled by its tag at every start. */
  | { kind: 'movingTag'; container: string }
  /** A restart of a container that admission added, when no dry run tells what it would add now. */
  | { kind: 'injected'; container: string }
  /** A difference that a dry run found. It is text, since that is how the hold stores it. */
  | { kind: 'admitted'; what: string };

/** The text names fields and keys only, since an env value may be a secret. */
export function describeDifference(change: Change): string {
  switch (change.kind) {
    case 'image':
      return `image of ${change.container}`;
    case 'initImage':
      return `image of init container ${change.container}`;
    case 'skippedInitImage':
      return `image of init container ${change.container}, not run again`;
    case 'resources':
      return `${change.resources.join(' and ')} of ${change.container}`;
    case 'label':
    case 'annotation':
      return `${change.kind} ${change.key}`;
    case 'restart':
      return 'a restart';
    case 'reloaded':
      return `new config (${change.variable})`;
    case 'addedToleration':
      return 'an added toleration';
    case 'removedToleration':
      return 'a removed toleration';
    case 'addedContainer':
      return `new ${change.init ? 'init ' : ''}container ${change.container}`;
    case 'removedContainer':
      return `removed ${change.init ? 'init ' : ''}container ${change.container}`;
    case 'env': {
      const what = `env ${listOf(change.names)}`.trim();
      return `${what} of ${change.init ? 'init container ' : ''}${change.container}`;
    }
    case 'containerField':
      return `${change.path} of ${change.init ? 'init container ' : ''}${change.container}`;
    case 'podField':
      return change.path;
    case 'readByWebhook':
      return `${describeDifference(change.change)}, which an admission webhook reads`;
    case 'readByEnv':
      return `${describeDifference(change.change)}, which the env of ${change.container} reads`;
    case 'readBySubPath':
      return `${describeDifference(change.change)}, which a subPath mount of ${change.container} reads`;
    case 'readByInit':
      return `${describeDifference(change.change)}, which init container ${change.container} reads`;
    case 'initOnlyConfig':
      return `${describeDifference(change.change)}, and only init container ${change.container} reads ${listOf(change.config)}`;
    case 'configCopy':
      return `${describeDifference(change.change)}, and ${change.container} may keep its old config in the emptyDir ${listOf(change.volumes)}`;
    case 'movingTag':
      return `a restart, at which ${change.container} pulls its tag again (imagePullPolicy Always)`;
    case 'injected':
      return `a restart, and no dry run tells what admission would now inject as ${change.container}`;
    case 'admitted':
      return `${change.what}, as admission gives it to a new pod`;
  }
}

/** The requests and limits that differ, as in `cpu request 100m → 200m`. */
export function describeAmounts(before: Resources = {}, after: Resources = {}): string {
  const parts = diff({ resources: before }, { resources: after }).flatMap(({ at, from, to }) => {
    const [, side, resource] = at;
    if (side !== 'requests' && side !== 'limits') return [];
    return `${resource} ${side === 'limits' ? 'limit' : 'request'} ${from ?? 'none'} → ${to ?? 'none'}`;
  });
  return parts.join(', ');
}
