import { KEYS } from '../api/keys.js';
import { Refusal } from '../api/refusal.js';
import { type Kind, nameOf } from '../api/target.js';
import type { TemplateRevision } from '../kinds/adapter.js';
import type { ClusterState } from '../kinds/cluster-state.js';
import { adapterFor } from '../kinds/index.js';
import type { Template } from '../objects/objects.js';
import {
  allContainers,
  containerNamed,
  templateKey,
  withoutRevisionMarks,
} from '../objects/template.js';
import type { ChangeRequest } from './request.js';

/** The template with the change's revision, images and restart applied to it. */
export function changedTemplate(request: ChangeRequest, patched: Template): Template {
  const { target, change } = request;
  const template = structuredClone(change.revision ? templateOfRevision(request) : patched);
  for (const [name, image] of Object.entries(change.images ?? {})) {
    const container = containerNamed(template.spec, name);
    const names = allContainers(template.spec).map((each) => each.name);
    if (!container) {
      throw new Refusal(`${nameOf(target)} has no container ${name}. It has: ${names.join(', ')}.`);
    }
    container.image = image;
  }
  if (change.restart) setRestartedAt(template, request.startedAt);
  return template;
}

export function setRestartedAt(template: Template, at: string): void {
  template.metadata = {
    ...template.metadata,
    annotations: { ...template.metadata?.annotations, [KEYS.restartedAt]: at },
  };
}

function newestFirst(kind: Kind, cluster: ClusterState): TemplateRevision[] {
  return adapterFor(kind)
    .revisions(cluster)
    .sort((a, b) => b.number - a.number);
}

export function previousRevision(kind: Kind, cluster: ClusterState): TemplateRevision | undefined {
  const present = templateKey(cluster.workload.spec.template);
  return newestFirst(kind, cluster).find(({ key }) => key !== present);
}

function templateOfRevision({ target, change, cluster, hold }: ChangeRequest): Template {
  if (change.revision === 'previous' && hold && !hold.rollingBack) return hold.good;
  const versions = newestFirst(target.kind, cluster);
  const found =
    change.revision === 'previous'
      ? previousRevision(target.kind, cluster)
      : versions.find(({ number }) => number === change.revision);
  if (found) return withoutRevisionMarks(found.template);
  const numbers = versions.map(({ number }) => number).reverse();
  const which =
    change.revision === 'previous' ? 'previous revision' : `revision ${change.revision}`;
  throw new Refusal(`${nameOf(target)} has no ${which}. It has: ${numbers.join(', ') || 'none'}.`);
}
