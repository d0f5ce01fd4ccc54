import type { InjectedSinks } from '@temporalio/worker';
import { readMemo } from '../client/stored.js';
import type { Memo } from '../core/api/status.js';
import { type Subject, subjectOfId } from '../core/api/subject.js';
import { type Target, lockId } from '../core/api/target.js';
import type { StatusSinks } from '../workflows/reporting.js';

/** That a workload's run has changed. `shown` is newer than the memo, which skips some changes. */
export interface News {
  shown?: { runId: string; memo: Memo };
}

/** Passes on what this worker's own workflow tasks and activities learn of runs. */
export class RunNews {
  private listener?: (target: Target, news: News) => void;

  readonly sinks: InjectedSinks<StatusSinks> = {
    rolloutObject: {
      statusChanged: {
        fn: ({ workflowId, runId, memo, historyLength }, status) =>
          this.tell(workflowId, subjectOfId(this.taskQueue, workflowId, memo), {
            shown: { runId, memo: readMemo({ ...memo, status, historyLength }) },
          }),
      },
    },
  };

  constructor(private readonly taskQueue: string) {}

  tell(workflowId: string, subject: Subject | undefined, news: News = {}): void {
    if (!subject || 'fleet' in subject || lockId(this.taskQueue, subject) !== workflowId) return;
    this.listener?.(subject, news);
  }

  subscribe(listener: (target: Target, news: News) => void): void {
    this.listener = listener;
  }
}
