import type { FollowOptions } from '../../client/follow.js';
import type { Report } from '../../client/report.js';
import { formatDuration } from '../../core/api/duration.js';
import { Refusal } from '../../core/api/refusal.js';
import { type Subject, argumentOf } from '../../core/api/subject.js';
import { type Way, connectFor, connectVia } from '../connect.js';
import { EXIT, exitCodeOf } from '../exit.js';
import { type FollowFlags, type GlobalFlags, type ViaFlags, namespaceIn } from '../flags.js';
import { followWithProgress } from '../follow.js';
import { checkNamespace, readSubjects } from '../input/target.js';
import { interruptibly } from '../interrupt.js';
import type { Selection } from '../via-kubernetes/select.js';
import { printJson } from '../view/output.js';
import { showProgress, showProgressAmongOthers } from '../view/progress.js';

type Flags = GlobalFlags & ViaFlags & FollowFlags & Selection & { timeout?: number };

export async function wait(words: string[], flags: Flags): Promise<number> {
  if (flags.selector !== undefined || flags.release !== undefined) {
    return waitForSelected(words, flags);
  }
  const subjects = readSubjects(words, namespaceIn(flags));
  if (subjects.length > 1) {
    if (flags.local) throw new Refusal('--local takes one workload.');
    return waitForAll((await connectVia(flags)).way, subjects, flags);
  }
  const [subject] = subjects as [Subject];
  const way = await connectFor(subject, flags, 'drive');
  const progress = await showProgress(flags);
  return exitCodeOf(
    await followWithProgress(subject, flags, progress, (options) =>
      waitFor(way, subject, flags, options),
    ),
  );
}

async function waitForSelected(words: string[], flags: Flags): Promise<number> {
  const { selector, release } = flags;
  if (words.length > 0) throw new Refusal('Name workloads, or give -l or --release, not both.');
  if (selector?.trim() === '' || release === '') {
    throw new Refusal('-l and --release must not be empty.');
  }
  const { way, namespace = '' } = flags.local ? {} : await connectVia(flags);
  if (!way?.select) throw new Refusal('-l and --release need --via kubernetes.');
  const targets = await way.select(checkNamespace(namespace), flags);
  if (targets.length > 0) return waitForAll(way, targets, flags);
  const conditions = [
    selector && `matches ${selector}`,
    release && `belongs to the Helm release ${release}`,
  ];
  throw new Refusal(
    `No StatefulSet, DaemonSet or Deployment in ${namespace} ${conditions.filter(Boolean).join(' and ')}.`,
  );
}

/** Ends at the first that fails, with its exit code. */
async function waitForAll(way: Way, subjects: Subject[], flags: Flags): Promise<number> {
  const reports: (Report | undefined)[] = subjects.map(() => undefined);
  const failed = new AbortController();
  let code: number = EXIT.done;
  const waitForOne = async (
    subject: Subject,
    index: number,
    signal: AbortSignal,
  ): Promise<void> => {
    const progress = showProgressAmongOthers(flags);
    const onUpdate = (report: Report): void => progress.update((reports[index] = report));
    try {
      const report = await waitFor(way, subject, flags, { signal, onUpdate });
      progress.finish((reports[index] = report));
      if (code === EXIT.done) code = exitCodeOf(report);
      if (code !== EXIT.done) failed.abort();
    } catch (error) {
      if (!failed.signal.aborted) throw error;
    }
  };
  await interruptibly((interrupted) => {
    const signal = AbortSignal.any([interrupted, failed.signal]);
    return Promise.all(subjects.map((subject, index) => waitForOne(subject, index, signal)));
  }, 'Stopped following; they go on. See: stayput list');
  if (flags.output === 'json') printJson({ reports: reports.filter(Boolean) });
  return code;
}

async function waitFor(
  way: Way,
  subject: Subject,
  { until, timeout }: Flags,
  given: FollowOptions,
): Promise<Report> {
  const deadline = timeout ? AbortSignal.timeout(timeout) : undefined;
  const signal = AbortSignal.any([given.signal, deadline].filter((each) => each !== undefined));
  let warning: string | undefined;
  const onUpdate = (update: Report): void => {
    warning = update.warning;
    given.onUpdate?.(update);
  };
  const options = { onUpdate, signal, until };
  try {
    if (!('fleet' in subject)) return await way.wait(subject, options);
    const latest = await way.status(subject);
    return latest.run ? await way.follow({ ...latest, run: latest.run }, options) : latest;
  } catch (error) {
    if (!timeout || !deadline?.aborted) throw error;
    const gaveUp = `Gave up waiting after ${formatDuration(timeout)}.${warning ? ` ${warning}` : ''}`;
    throw new Error(`${gaveUp} See: stayput status ${argumentOf(subject)}`, { cause: error });
  }
}
