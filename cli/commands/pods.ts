import { Refusal } from '../../core/api/refusal.js';
import { releaseRequest, replaceRequest, scaleRequest } from '../../core/api/requests.js';
import { parse } from '../../core/api/schema.js';
import { commandLineName } from '../../core/api/target.js';
import { withConfirmation } from '../confirm.js';
import { connect } from '../connect.js';
import type { BudgetFlags, FollowFlags, GlobalFlags } from '../flags.js';
import { begin, seeThrough } from '../following.js';
import { podNames, readTarget, takeTarget } from '../input/target.js';

type Flags = GlobalFlags & FollowFlags & BudgetFlags & { yes?: boolean };

export async function scale(words: string[], flags: Flags & { replicas: number }): Promise<number> {
  const target = readTarget(words, flags.namespace);
  const { replicas, timeout, allowOwned } = flags;
  const request = parse(scaleRequest, { target, replicas, timeout, allowOwned }, 'scale request');
  const stayput = await connect(flags);
  const started = await withConfirmation(flags.yes, (consent) =>
    begin(target, (signal) => stayput.scale({ ...request, ...consent }, { signal })),
  );
  return seeThrough(stayput, target, started, flags);
}

export async function replace(
  words: string[],
  flags: Flags & { volumes?: string },
): Promise<number> {
  const [target, rest] = takeTarget(words, flags.namespace);
  if (rest.length === 0) {
    throw new Refusal(
      `Name the pods to replace: stayput replace ${commandLineName(target)} POD...`,
    );
  }
  const { volumes, maxUnavailable, minReady, timeout, pin, allowOwned, drain, reason } = flags;
  const options = { volumes, maxUnavailable, minReady, timeout, pin, allowOwned, drain, reason };
  const input = { target, pods: podNames(rest), ...options };
  const request = parse(replaceRequest, input, 'replace request');
  const stayput = await connect(flags);
  const started = await withConfirmation(flags.yes, (consent) =>
    begin(target, (signal) => stayput.replace({ ...request, ...consent }, { signal })),
  );
  return seeThrough(stayput, target, started, flags);
}

export async function release(
  words: string[],
  flags: Flags & { force?: boolean },
): Promise<number> {
  const target = readTarget(words, flags.namespace);
  const { force, timeout } = flags;
  const request = parse(releaseRequest, { target, force, timeout }, 'release request');
  const stayput = await connect(flags);
  const started = await begin(target, (signal) => stayput.release(request, { signal }));
  return seeThrough(stayput, target, started, flags);
}
