import type { Pod } from '../objects/objects.js';
import { conditionOf, reportsGeneration, statusOf } from '../objects/pod.js';
import { changedBy } from '../objects/resources.js';
import { containerNamed } from '../objects/template.js';
import type { FallbackReason } from '../reasons/method.js';
import { recordOf } from '../stored/pod-record.js';

type ResizeState =
  | { kind: 'none' }
  | { kind: 'running'; restarts: boolean }
  | { kind: 'done' }
  | { kind: 'impossible'; reason: FallbackReason };

export function resizeStateOf(pod: Pod): ResizeState {
  const resize = recordOf(pod)?.resize;
  if (!resize) return { kind: 'none' };
  if (resize.refused) {
    return { kind: 'impossible', reason: { kind: 'resizeRefused', message: resize.refused } };
  }
  const wanted = Object.entries(resize.resources);
  // The record is written before the resize, and a worker may have died between the two.
  const asked = wanted.every(
    ([name, resources]) =>
      changedBy(containerNamed(pod.spec, name)?.resources, resources).length === 0,
  );
  if (!asked) return { kind: 'none' };

  const observed =
    !reportsGeneration(pod) || (pod.status?.observedGeneration ?? 0) >= resize.generation;
  const pending = conditionOf(pod, 'PodResizePending');
  if (observed && pending?.reason === 'Infeasible') {
    return { kind: 'impossible', reason: { kind: 'resizeInfeasible', node: pod.spec.nodeName } };
  }
  const applied = wanted.every(([name, resources]) => {
    const status = statusOf(pod, name);
    // The status of a stopped container shows the new amounts before any container has run with
    // them.
    const restarted = status?.containerID !== resize.restarts[name];
    return (
      status?.state?.running && restarted && changedBy(status.resources, resources).length === 0
    );
  });
  if (observed && applied && !pending && !conditionOf(pod, 'PodResizeInProgress')) {
    return { kind: 'done' };
  }
  return { kind: 'running', restarts: Object.keys(resize.restarts).length > 0 };
}
