import type { ListOptions } from '../../client/history.js';
import type { Report } from '../../client/report.js';
import { argumentOf } from '../../client/subject.js';
import { formatDuration } from '../../core/api/duration.js';
import { connect } from '../connect.js';
import { EXIT, exitCodeOf } from '../exit.js';
import type { FollowFlags, GlobalFlags } from '../flags.js';
import { followWithProgress } from '../follow.js';
import { checkNamespace, readSubject, readTarget } from '../input/target.js';
import { printResult } from '../view/output.js';
import { showProgress, streamProgress } from '../view/progress.js';
import { renderHistory, renderList } from '../view/runs.js';
import { renderStatus } from '../view/status.js';

export async function status(
  words: string[],
  flags: GlobalFlags & { watch?: boolean },
): Promise<number> {
  const subject = readSubject(words, flags.namespace);
  const stayput = await connect(flags);
  const report = await stayput.status(subject);
  const { run } = report;
  const progress = flags.output === 'json' ? streamProgress : () => showProgress(flags);
  if (flags.watch && run?.state === 'Running') {
    await followWithProgress(subject, await progress(), (options) =>
      stayput.follow({ run }, { ...options, until: 'end' }),
    );
  } else if (flags.watch && flags.output === 'json') streamProgress().update(report);
  else printResult(flags, report, renderStatus);
  return EXIT.done;
}

export async function wait(
  words: string[],
  flags: GlobalFlags & FollowFlags & { timeout?: number },
): Promise<number> {
  const { until, timeout } = flags;
  const subject = readSubject(words, flags.namespace);
  const stayput = await connect(flags);
  const deadline = timeout ? AbortSignal.timeout(timeout) : undefined;
  const report = await followWithProgress(
    subject,
    await showProgress(flags),
    async (given): Promise<Report> => {
      const signal = AbortSignal.any([given.signal, deadline].filter((each) => each !== undefined));
      const options = { ...given, signal, until };
      try {
        if (!('fleet' in subject)) return await stayput.wait(subject, options);
        const latest = await stayput.status(subject);
        return latest.run ? await stayput.follow({ run: latest.run }, options) : latest;
      } catch (error) {
        if (!timeout || !deadline?.aborted) throw error;
        const gaveUp = `Gave up waiting after ${formatDuration(timeout)}.`;
        throw new Error(`${gaveUp} See: stayput status ${argumentOf(subject)}`, { cause: error });
      }
    },
  );
  return exitCodeOf(report);
}

export async function history(words: string[], flags: GlobalFlags): Promise<number> {
  const target = readTarget(words, flags.namespace);
  printResult(flags, await (await connect(flags)).history(target), renderHistory);
  return EXIT.done;
}

export async function list(_words: string[], flags: GlobalFlags & ListOptions): Promise<number> {
  const { running, all, limit } = flags;
  const namespace = flags.namespace === undefined ? undefined : checkNamespace(flags.namespace);
  printResult(
    flags,
    await (await connect(flags)).list({ namespace, running, all, limit }),
    renderList,
  );
  return EXIT.done;
}
