import { same } from '../../core/api/fingerprint.js';
import { Refusal } from '../../core/api/refusal.js';
import type { Target } from '../../core/api/target.js';
import { prepareApplied } from '../../core/change/applied-manifest.js';
import { refuseOrdinalChange } from '../../core/change/fields.js';
import { keepOmitted, prepareManifest, refuseAnotherWorkload } from '../../core/change/manifest.js';
import { preparePatch } from '../../core/change/patch.js';
import type {
  ChangeRequest,
  PartialWorkload,
  PreparedPatch,
  ResolvedChange,
} from '../../core/change/request.js';
import { changedTemplate } from '../../core/change/template.js';
import { checkManifest, checkPatch } from '../../core/change/well-formed.js';
import { pathOf } from '../../core/kinds/index.js';
import { patchOf } from '../../core/kinds/object-edit.js';
import type { Template, Workload } from '../../core/objects/objects.js';
import type { Kube } from '../../kube/client.js';
import { decodingErrorIn } from '../../kube/error-message.js';
import { hasCode, isRejection } from '../../kube/errors.js';
import { readWorkload } from '../../kube/workloads.js';

/** The API server would not take the change. */
export class Rejection extends Refusal {}

/** Has the API server validate and default a patch without storing it. */
export async function dryRun(
  kube: Kube,
  target: Target,
  patch: object,
  warnings: string[] = [],
): Promise<Workload> {
  const query = { dryRun: 'All', fieldValidation: 'Strict' };
  const onWarning = (text: string): void => void warnings.push(text);
  const send = (body: object): Promise<Workload> =>
    kube.patch(pathOf(target), body, {
      query,
      onWarning,
      as: Array.isArray(body) ? 'json' : 'strategic',
    });
  try {
    return await send(patch);
  } catch (error) {
    if (!hasCode(error, 500) && !isRejection(error)) throw error;
    // The server answers 500 to a patch that it cannot merge. In an outage an empty one fails too.
    if (hasCode(error, 500)) await send({});
    const cause = decodingErrorIn((error as Error).message);
    throw new Rejection([`The API server rejects the change: ${cause}`, ...warnings].join('\n'));
  }
}

/** What the workload would be after the change. Nothing is written. */
export async function resolveChange(kube: Kube, request: ChangeRequest): Promise<ResolvedChange> {
  const { target, change, cluster } = request;
  if (change.manifest) checkManifest(change.manifest);
  if (change.patch) checkPatch(change.patch);
  if (change.manifest) return resolveManifest(kube, request, change.manifest);
  const resolved = change.patch
    ? await resolvePatch(kube, request, preparePatch(request, change.patch))
    : { workload: cluster.workload, immutableFields: {}, setsStrategy: false };
  const template = changedTemplate(request, resolved.workload.spec.template);
  if (same(template, resolved.workload.spec.template)) return resolved;
  const checked = await dryRun(kube, target, patchOf(cluster.workload, { spec: { template } }));
  const spec = { ...resolved.workload.spec, template: checked.spec.template };
  return { ...resolved, workload: { ...resolved.workload, spec } as Workload };
}

async function resolvePatch(
  kube: Kube,
  request: ChangeRequest,
  { body, ...rest }: PreparedPatch,
): Promise<ResolvedChange> {
  const warnings: string[] = [];
  const workload = await dryRun(kube, request.target, body, warnings);
  refuseOrdinalChange(request, workload);
  return { workload, ...rest, warnings: request.isApplied ? warnings : undefined };
}

async function resolveManifest(
  kube: Kube,
  request: ChangeRequest,
  manifest: PartialWorkload,
): Promise<ResolvedChange> {
  const { target, isApplied } = request;
  refuseAnotherWorkload(target, manifest);
  const prepared = isApplied
    ? prepareApplied(target.kind, await readWorkload(kube, target), manifest)
    : prepareManifest(request, manifest);
  const resolved = await resolvePatch(kube, request, prepared);
  const written = manifest.spec?.template as Template;
  keepOmitted(resolved.workload.spec.template, written, request.cluster.workload.spec.template);
  return resolved;
}
