import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import type { Pod } from '../core/objects/objects.js';
import { built } from '../local/processes/built.js';
import type { Scenario } from './comparisons.js';
import { median, medianAndRange, repeat, seconds } from './figures.js';
import { QUICK } from './rig.js';

/** Each run is a workload's first, so it includes making Temporal's database. */
export const local: Scenario = async function* (rig, runs) {
  const { sandbox } = rig;
  const env = { ...process.env, ...sandbox.env, STAYPUT_STATE: join(sandbox.dir, 'state') };
  const times = await repeat(3 * runs, async () => {
    const { name } = await rig.deploy({ pods: 2, knobs: QUICK });
    const args = ['rollout', `sts/${name}`, '--image', 'app=cache:local', '--local'];
    const command = promisify(execFile)(process.execPath, [built('cli/main.js'), ...args], { env });
    const patched = rig.until<Pod>('pods', { labelSelector: `app=${name}` }, (pods) =>
      pods.some(({ spec }) => spec.containers[0]?.image === 'cache:local'),
    );
    const [time] = await Promise.all([seconds(() => patched), command]);
    return time;
  });
  yield {
    work: '`--local`, from the command to the first patch',
    measured: medianAndRange(times),
    target: '5 s',
    met: median(times) <= 5,
  };
};
