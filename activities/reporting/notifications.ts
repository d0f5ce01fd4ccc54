import { ApplicationFailure, activityInfo, getClient, log } from '@temporalio/activity';
import {
  NOTIFICATION_SIGNAL,
  NOTIFY_WORKFLOW,
  type Notification,
  linkTo,
} from '../../core/api/notification.js';
import { nameOf } from '../../core/api/target.js';
import { idUnder, startUnlisted } from '../../core/api/temporal-names.js';
import { describeEvidence } from '../../core/progress/describe.js';
import { BadProxy } from '../../kube/connection/proxy.js';
import { postToService } from '../http/request.js';
import { withTimeout } from '../http/with-timeout.js';
import type { Runtime } from '../runtime.js';

const TIMEOUT_MS = 10_000;
const BAD_REQUEST = 400;
/** With these the receiver refuses one notification, so a retry would only hold up the next. */
const REFUSED = [BAD_REQUEST, 413, 422];

const VERBS: Record<Notification['event'], string> = {
  Started: 'has started',
  Waiting: 'is waiting',
  Stalled: 'has stalled',
  RolledBack: 'was rolled back',
  Succeeded: 'has succeeded',
};

export async function queueNotification(_: Runtime, notification: Notification): Promise<void> {
  const { taskQueue, workflowExecution } = activityInfo();
  await startUnlisted((typedSearchAttributes) =>
    getClient().workflow.signalWithStart(NOTIFY_WORKFLOW, {
      workflowId: idUnder(workflowExecution?.workflowId ?? '', NOTIFY_WORKFLOW),
      taskQueue,
      signal: NOTIFICATION_SIGNAL,
      signalArgs: [notification],
      typedSearchAttributes,
    }),
  );
}

/** Any part of the URL may be its secret, so a failure quotes neither it nor the answer. */
export async function postNotification(
  { policy: { notifyUrl, uiUrl } }: Runtime,
  notification: Notification,
): Promise<void> {
  if (!notifyUrl) throw failure('this worker has no --notify-url');
  const { workflowId, runId } = notification;
  const link = uiUrl ? linkTo(uiUrl, activityInfo().namespace, workflowId, runId) : null;
  const text = textOf(notification, link);
  let status = await post(notifyUrl, { ...notification, link, text });
  // A chat's webhook may refuse the other fields: Mattermost has a `type` of its own.
  if (status === BAD_REQUEST) status = await post(notifyUrl, { text });
  if (status >= 300) throw failure(`the answer was ${status}`, REFUSED.includes(status));
}

/** Returns the status of the answer. */
async function post(url: string, fields: object): Promise<number> {
  const headers = { 'Content-Type': 'application/json' };
  const body = JSON.stringify(fields);
  const { status } = await withTimeout(TIMEOUT_MS, (signal) =>
    postToService(new URL(url), { headers, body, signal }, 0),
  ).catch((error: NodeJS.ErrnoException) => {
    if (error instanceof BadProxy) throw failure(error.why);
    throw failure(`there was no answer${error.code ? ` (${error.code})` : ''}`);
  });
  return status;
}

function failure(why: string, nonRetryable = false): ApplicationFailure {
  const message = `A notification was not delivered: ${why}`;
  log.warn(message);
  return ApplicationFailure.create({ message, type: 'NotDelivered', nonRetryable });
}

export function textOf(notification: Notification, link: string | null): string {
  const { event, type, target, fleet, message, change, evidence = [] } = notification;
  const subject = target ? `The ${type} of ${nameOf(target)}` : `The fleet ${fleet}`;
  const lines = [
    `${subject} ${VERBS[event]}: ${message}`,
    ...(change && event !== 'Started' ? [`Change: ${change}`] : []),
    ...evidence.flatMap(describeEvidence),
    ...(link ? [link] : []),
  ];
  return withoutMentions(lines.join('\n'));
}

/**
 * Keeps a reason or a log line from calling a whole channel. Slack's mentions are in angle brackets.
 * Mattermost's are words that begin with `@`, so a zero-width space goes after the `@`.
 */
function withoutMentions(text: string): string {
  const escaped = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
  return escaped.replace(/(?<![\p{L}\p{N}])@/gu, '@\u200b');
}
