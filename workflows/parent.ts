import { getExternalWorkflowHandle, workflowInfo } from '@temporalio/workflow';
import type { StatusSummary } from '../core/api/status.js';
import { argumentOf } from '../core/api/subject.js';
import { fitted } from '../core/api/temporal-names.js';
import { ownSubject } from './details.js';
import { type Progress, progressSignal } from './signals.js';

/** Leaves room for the phase and the counts in a signal's name. */
const SUBJECT_BYTES = 200;

let sequence = 0;

/** Sends `progress` to the workflow whose child this is, in the way that its memo asks for. */
export async function tellParent(status: StatusSummary, aborted: boolean): Promise<void> {
  const { parent, workflowId: id, memo } = workflowInfo();
  if (!parent || memo?.progress === 'off') return;
  // The number starts from the clock, so that it also rises from one run to the next.
  sequence = Math.max(sequence + 1, Date.now() * 1000);
  const progress: Progress = { id, status, aborted, sequence };
  const subject = ownSubject();
  // The Temporal UI shows only a signal's name, so a fleet asks for names that say something.
  const name =
    memo?.progress === 'named' && subject
      ? `${progressSignal.name}: ${fitted(argumentOf(subject), SUBJECT_BYTES)} ${status.phase} ${status.updated}/${status.total}`
      : progressSignal.name;
  await getExternalWorkflowHandle(parent.workflowId).signal<[Progress]>(name, progress);
}
