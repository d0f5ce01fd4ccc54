import * as z from 'zod';
import { same } from '../api/fingerprint.js';
import { isFields } from '../api/json.js';
import { KEYS } from '../api/keys.js';
import type { Kind } from '../api/target.js';
import { bytesOf } from '../api/text.js';
import { activeHold } from '../holders/index.js';
import { adapterFor, fieldsOf, strategyOf } from '../kinds/index.js';
import type { ObjectEdit } from '../kinds/object-edit.js';
import type { ObservedWorkload, Template } from '../objects/objects.js';
import { without } from '../objects/template.js';
import { LAST_APPLIED } from '../ownership/field-managers.js';
import { withChange } from '../ownership/last-applied.js';
import { ANNOTATION_BYTES } from '../stored/hold-annotation.js';
import { strategyToHandBack, writesSpec } from '../stored/hold.js';
import { readStored } from '../stored/stored-json.js';
import type { HoldWrite } from './draft.js';

/** Half of what Kubernetes allows an object's annotations, which leaves room for a rollback. */
const MOST_BYTES = ANNOTATION_BYTES / 2;

/** The annotation of a client-side `kubectl apply`, brought up to date with a hold's write. */
export function lastAppliedAfter(
  kind: Kind,
  observed: ObservedWorkload,
  { edit, hold }: Pick<HoldWrite, 'edit' | 'hold'>,
): Record<string, string> {
  const { workload } = observed;
  const { labels = {}, annotations = {} } = workload.metadata;
  const applied = readStored(z.looseObject({}), annotations[LAST_APPLIED]).value;
  if (!applied || !writesSpec(hold.holder)) return {};
  const { strategyField } = adapterFor(kind);
  const earlier = activeHold(kind, observed);
  const manifestOf = (change: ObjectEdit, strategy: object): object => {
    const spec = { ...fieldsOf(workload), ...change.spec };
    const template = withoutRestart(spec.template as Template);
    return {
      metadata: {
        labels: { ...labels, ...change.labels },
        annotations: without({ ...annotations, ...change.annotations }, KEYS.hold, LAST_APPLIED),
      },
      spec: { ...without(spec, 'paused'), template, [strategyField]: strategy },
    };
  };
  const next = withChange(
    applied,
    manifestOf({}, earlier ? strategyToHandBack(earlier) : strategyOf(kind, workload)),
    manifestOf(edit, strategyToHandBack(hold)),
  );
  const text = `${JSON.stringify(withStrategyType(next, strategyField))}\n`;
  if (same(JSON.parse(text), applied)) return {};
  const all = { ...annotations, ...edit.annotations, [KEYS.hold]: hold, [LAST_APPLIED]: text };
  const grows = text.length > (annotations[LAST_APPLIED]?.length ?? 0);
  const isTooLong = grows && bytesOf(JSON.stringify(all)) > MOST_BYTES;
  return isTooLong ? {} : { [LAST_APPLIED]: text };
}

/**
 * Leaves out restartedAt. If it were listed, the next apply would remove it and restart every pod.
 */
function withoutRestart({ metadata, spec }: Template): Template {
  const annotations = without(metadata?.annotations, KEYS.restartedAt);
  return { metadata: { ...metadata, annotations }, spec };
}

/**
 * Lists the type, so that applying rollingUpdate with no type removes the hold's OnDelete. The API
 * server rejects the two together.
 */
function withStrategyType(manifest: unknown, field: string): unknown {
  if (!isFields(manifest) || !isFields(manifest.spec)) return manifest;
  const strategy = manifest.spec[field];
  if (!isFields(strategy) || !strategy.rollingUpdate) return manifest;
  const spec = { ...manifest.spec, [field]: { type: 'RollingUpdate', ...strategy } };
  return { ...manifest, spec };
}
