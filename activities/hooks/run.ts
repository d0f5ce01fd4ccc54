import { Refusal } from '../../core/api/refusal.js';
import type { Hook } from '../../core/api/spec.js';
import { commandOf, defaultContainerOf } from '../../core/hooks/hooks.js';
import type { Pod, Template } from '../../core/objects/objects.js';
import type { HookCall, HookOptions } from '../../core/progress/hook-calls.js';
import { causeOf } from '../http/request.js';
import { cancellation, withTimeout } from '../http/with-timeout.js';
import type { Runtime } from '../runtime.js';
import { execInPod } from './exec.js';
import { type HookResult, requestFromPod } from './http.js';

export interface Occasion {
  /** The pod that the hook runs in, or is sent to. */
  on: Pod;
  /** The pod that is being updated, if the hook runs in another, such as the leader. */
  about?: Pod;
  successor?: HookCall['successor'];
  leaving?: HookCall['leaving'];
  shell?: HookOptions['shell'];
  /** The workload's templates, by which a pod's own containers are told from injected ones. */
  templates: Template[];
}

/** Runs an `http` or `exec` hook once. */
export async function runHook(
  { kube, policy }: Runtime,
  { http, exec }: Hook,
  { on, about = on, successor, leaving, shell, templates }: Occasion,
  ms: number,
): Promise<HookResult> {
  if (exec && !policy.allowExec) throw new Refusal('this worker is not allowed to run it');
  try {
    if (http) return await withTimeout(ms, (signal) => requestFromPod(on, templates, http, signal));
    if (exec) {
      const command = commandOf(exec, shell, {
        STAYPUT_LOCAL_IP: on.status?.podIP,
        STAYPUT_POD: about.metadata.name,
        STAYPUT_POD_IP: about.status?.podIP,
        STAYPUT_SUCCESSOR: successor?.pod,
        STAYPUT_SUCCESSOR_IP: successor?.ip,
        STAYPUT_LEAVING_IPS: leaving?.join(' '),
      });
      const named = exec.container ?? (exec.script ? shell?.container : undefined);
      const container = named ?? defaultContainerOf(on, templates);
      return await withTimeout(ms, (signal) => execInPod(kube, on, { command, container }, signal));
    }
  } catch (error) {
    cancellation().throwIfAborted();
    return { passed: false, text: causeOf(error) };
  }
  throw new Refusal('it is neither http nor exec');
}
