import type { Evidence, Phase } from './status.js';
import type { Target } from './target.js';

export const NOTIFY_WORKFLOW = 'notify';
export const NOTIFICATION_SIGNAL = 'notification';

/** What is posted to `--notify-url`, apart from the `link` and `text` that the worker adds. */
export interface Notification {
  /** The same at each attempt to deliver it. */
  id: string;
  event: 'Started' | 'Waiting' | 'Stalled' | 'RolledBack' | 'Succeeded';
  time: string;
  target?: Target;
  /** The name of a fleet, which has no `target`. */
  fleet?: string;
  /** `rollout`, `replace`, `fleet` or `disruption`. */
  type: string;
  workflowId: string;
  runId: string;
  phase: Phase;
  message: string;
  change?: string;
  reason?: string;
  evidence?: Evidence[];
}

/** The page of the Temporal UI that has a run's Current Details. */
export function linkTo(ui: string, namespace: string, workflowId: string, runId: string): string {
  const segments = ['namespaces', namespace, 'workflows', workflowId, runId, 'user-metadata'];
  return `${ui.replace(/\/+$/, '')}/${segments.map(encodeURIComponent).join('/')}`;
}
