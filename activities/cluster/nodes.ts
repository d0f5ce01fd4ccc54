import { minorOf } from '../../core/features.js';
import { same } from '../../core/fingerprint.js';
import type { Node } from '../../core/objects.js';
import type { NodeFacts } from '../../core/world.js';
import type { Kube } from '../kube/client.js';
import { path } from '../kube/paths.js';
import { Watch } from '../kube/watch.js';
import { trimNode } from './trim.js';

export function factsOf({ metadata, spec, status }: Node): NodeFacts {
  const ready = status?.conditions?.find(({ type }) => type === 'Ready')?.status === 'True';
  const kubelet = minorOf(status?.nodeInfo?.kubeletVersion);
  return { labels: metadata.labels ?? {}, ready, cordoned: spec?.unschedulable === true, kubelet };
}

/** The cluster's nodes, watched once for all rollouts of a worker. */
export class Nodes {
  readonly facts = new Map<string, NodeFacts>();
  readonly watch: Watch<Node>;

  constructor(kube: Kube, changed: () => void) {
    this.watch = new Watch<Node>(kube, path('nodes'), {
      trim: trimNode,
      onState: changed,
      onChange: (node, before) => {
        const name = (node ?? before)?.metadata.name ?? '';
        const facts = node && factsOf(node);
        if (same(facts, this.facts.get(name))) return;
        if (facts) this.facts.set(name, facts);
        else this.facts.delete(name);
        changed();
      },
    });
  }
}
