import type { Pins } from '../core/api/contract.js';
import { fingerprint } from '../core/api/fingerprint.js';
import { Refusal } from '../core/api/refusal.js';
import * as schemas from '../core/api/requests.js';
import { parse } from '../core/api/schema.js';
import { type SpecInput, parseRequest, requestFingerprint } from '../core/api/spec.js';
import { idOf, scaleId } from '../core/api/subject.js';
import { Unreachable } from './errors.js';
import { follow } from './follow.js';
import type { Run } from './runs.js';
import { runShortWorkflow } from './short-workflow.js';
import { sendSignal } from './signal.js';
import { type StartOptions, type Started, start } from './start.js';
import type { Temporal } from './temporal.js';

export interface RolloutOptions extends StartOptions {
  /** End whatever else is running on the workload, and go on from where it left off. */
  supersede?: boolean;
  /** Called before waiting for that run to end. */
  onSupersede?: () => void;
}

export async function rollout(
  temporal: Temporal,
  input: SpecInput,
  options: RolloutOptions,
): Promise<Started> {
  const spec = parseRequest(input);
  const { target, reason } = spec;
  const supersede = async (other: Run): Promise<void> => {
    // A fix that would be refused must not end the rollout that it was meant to replace.
    const { refused } = await runShortWorkflow(temporal, 'plan', spec);
    if (refused) throw new Refusal(refused);
    options.signal?.throwIfAborted();
    options.onSupersede?.();
    const answer = await sendSignal(temporal, other, 'supersede');
    requireWorker(answer);
    if (answer.run.state !== 'Running') return;
    if (answer.ignored) {
      throw new Refusal(`The running ${other.type} cannot be replaced: ${answer.ignored}`);
    }
    await follow(temporal, other, {
      until: 'end',
      signal: options.signal,
      onUpdate: requireWorker,
    });
  };
  const requireWorker = ({ warning }: { warning?: string }): void => {
    if (warning) throw new Unreachable(`${warning} Once it has ended, run this again.`);
  };
  const memo = { request: requestFingerprint(spec), target, reason };
  const id = idOf(temporal.taskQueue, target);
  // A request with no change and no option asks for the same rollout as a worker starts by itself.
  const joinsWorker = !options.supersede && memo.request === requestFingerprint({ target });
  const launch = {
    type: 'rollout',
    id,
    subject: target,
    request: spec,
    memo,
    joinsWorker,
  } as const;
  return start(temporal, launch, options, options.supersede ? supersede : undefined);
}

const SCHEMAS = {
  replace: schemas.replaceRequest,
  release: schemas.releaseRequest,
  scale: schemas.scaleRequest,
};

export async function startOperation(
  temporal: Temporal,
  type: keyof typeof SCHEMAS,
  input: unknown,
  options: StartOptions,
): Promise<Started> {
  const request = parse<ReturnType<(typeof SCHEMAS)[typeof type]['parse']>>(
    SCHEMAS[type],
    input,
    `${type} request`,
  );
  const { target } = request;
  const id = (type === 'scale' ? scaleId : idOf)(temporal.taskQueue, target);
  const memo = { request: operationFingerprint(request), target };
  return start(temporal, { type, id, subject: target, request, memo }, options);
}

export async function fleet(
  temporal: Temporal,
  input: schemas.FleetInput,
  options: StartOptions,
): Promise<Started> {
  const request = parse(schemas.fleetRequest, input, 'fleet');
  const subject = { fleet: request.name };
  const id = idOf(temporal.taskQueue, subject);
  const memo = { request: schemas.fleetFingerprint(request), reason: request.reason };
  return start(temporal, { type: 'fleet', id, subject, request, memo }, options);
}

export async function pin(temporal: Temporal, input: schemas.PinInput): Promise<Pins> {
  return runShortWorkflow(temporal, 'pin', parse(schemas.pinRequest, input, 'pin request'));
}

export async function unpin(temporal: Temporal, input: schemas.UnpinInput): Promise<Pins> {
  return runShortWorkflow(temporal, 'unpin', parse(schemas.unpinRequest, input, 'unpin request'));
}

/** Leaves out `deleteClaims` and the reason, so that a retried job attaches to the run that it started. */
function operationFingerprint(request: object): string {
  return fingerprint({
    ...request,
    deleteClaims: undefined,
    claimUids: undefined,
    reason: undefined,
  });
}
