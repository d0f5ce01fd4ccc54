import type { Pod } from '../objects/objects.js';
import { path } from '../objects/paths.js';
import type { WorkloadWrite } from '../reasons/workload-write.js';
import type { ApiRequest } from '../kinds/adapter.js';
import { type ObjectEdit, conditionalPatch } from '../kinds/object-edit.js';

/** A write to a pod's labels or annotations, which changes how its controller counts that pod. */
export function editPod(pod: Pod, write: WorkloadWrite, edit: ObjectEdit): ApiRequest {
  const { namespace, name } = pod.metadata;
  return {
    name: 'balance',
    write,
    method: 'PATCH',
    path: path('pods', namespace, name),
    body: conditionalPatch(pod, edit),
    changes: 'pods',
  };
}
