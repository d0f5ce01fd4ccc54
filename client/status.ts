import { Refusal } from '../core/api/refusal.js';
import { ask } from './ask.js';
import { asItIsNow, tryToInspect } from './present.js';
import { type Report, inspectionReport, readReport } from './report.js';
import { latestRun, latestRunThat, wasWithdrawn } from './runs.js';
import { type Subject, idOf, scaleId, titleOf } from './subject.js';
import type { Temporal } from './temporal.js';

/** The latest run, with any `scale` beside it. With none running, the workload as it stands. */
export async function status(temporal: Temporal, subject: Subject): Promise<Report> {
  const { taskQueue } = temporal;
  const [run, scale] = await Promise.all([
    latestRunThat(temporal, idOf(taskQueue, subject), (each) => !wasWithdrawn(each)),
    'fleet' in subject ? undefined : latestRun(temporal, scaleId(taskQueue, subject)),
  ]);
  const scaling = scale?.state === 'Running' ? scale : undefined;
  if (scaling && run?.state !== 'Running') return readReport(temporal, scaling);
  if (run && run.state !== 'Running' && !('fleet' in subject)) {
    const ended = await readReport(temporal, run);
    const now = await tryToInspect(temporal, subject);
    // A run that began meanwhile has changed the workload, and knows more.
    const latest = await latestRun(temporal, run.id);
    if (latest?.state === 'Running') return readReport(temporal, latest);
    return asItIsNow(ended, run.memo, now);
  }
  if (run) {
    const [report, beside] = await Promise.all([
      readReport(temporal, run),
      scaling && readReport(temporal, scaling),
    ]);
    return { ...report, scale: beside };
  }
  if ('fleet' in subject) {
    throw new Refusal(`Task queue ${taskQueue} has no ${titleOf(subject)}. See: stayput list`);
  }
  return inspectionReport(await ask(temporal, 'inspect', { target: subject }));
}
