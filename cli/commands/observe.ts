import type { ListOptions } from '../../client/history.js';
import { Refusal } from '../../core/api/refusal.js';
import { connect, connectTo, connectVia } from '../connect.js';
import { EXIT } from '../exit.js';
import { type GlobalFlags, type ViaFlags, namespaceIn } from '../flags.js';
import { followWithProgress } from '../follow.js';
import { checkNamespace, readTarget } from '../input/target.js';
import { interruptibly, untilAborted } from '../interrupt.js';
import { printResult } from '../view/output.js';
import { showProgress, streamProgress } from '../view/progress.js';
import { renderHistory, renderList } from '../view/runs.js';
import { renderStatus } from '../view/status.js';

export async function status(
  words: string[],
  flags: GlobalFlags & ViaFlags & { watch?: boolean },
): Promise<number> {
  const { way, subject } = await connectTo(words, flags, flags.watch ? 'drive' : 'ask');
  const report = await way.status(subject);
  const { run } = report;
  const progress = flags.output === 'json' ? streamProgress : () => showProgress(flags);
  if (flags.watch && run?.state === 'Running') {
    await followWithProgress(subject, flags, await progress(), (options) =>
      way.follow({ ...report, run }, { ...options, until: 'end' }),
    );
  } else if (flags.watch && flags.output === 'json') streamProgress().update(report);
  else printResult(flags, report, renderStatus);
  return EXIT.done;
}

export async function history(words: string[], flags: GlobalFlags): Promise<number> {
  const target = readTarget(words, namespaceIn(flags));
  printResult(flags, await (await connect(flags, target, 'ask')).history(target), renderHistory);
  return EXIT.done;
}

export async function ui(words: string[], flags: GlobalFlags): Promise<number> {
  const target = readTarget(words, namespaceIn(flags));
  if (!flags.local) throw new Refusal('ui needs --local. Any other Temporal has a UI of its own.');
  await connect(flags, target, 'browse');
  await interruptibly(untilAborted, '');
  return EXIT.done;
}

export async function list(
  _words: string[],
  flags: GlobalFlags & ViaFlags & ListOptions & { allNamespaces?: boolean },
): Promise<number> {
  const { running, all, limit, allNamespaces } = flags;
  if (flags.namespace !== undefined) {
    if (allNamespaces) throw new Refusal('Give -n or -A, not both.');
    checkNamespace(flags.namespace);
  }
  const { way, namespace } = await connectVia(
    allNamespaces ? { ...flags, contextNamespace: undefined } : flags,
  );
  const options = { namespace: allNamespaces ? undefined : namespace, running, all, limit };
  printResult(flags, await way.list(options), renderList);
  return EXIT.done;
}
