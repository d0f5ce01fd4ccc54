import { spawnSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';

const RULES = fileURLToPath(new URL('../../examples/restarts.yaml', import.meta.url));
const hasPromtool = spawnSync('promtool', ['--version']).status === 0;

const CONTAINER = { namespace: 'shop', pod: 'cache-0', uid: 'a', container: 'app' };
const selector = (labels) =>
  `{${Object.entries(labels).map(([name, value]) => `${name}="${value}"`)}}`;

// Each value is one minute's sample, in promtool's notation: `0x9` is ten zeros, and `_` is none.
const restarts = (values, labels = {}) => ({
  series: `kube_pod_container_status_restarts_total${selector({ ...CONTAINER, job: 'ksm', ...labels })}`,
  values,
});
const planned = (restart, from, labels = {}) => ({
  series: `stayput_planned_restart${selector({ ...CONTAINER, restart, instance: 'one', ...labels })}`,
  values: `_x${from} ${restart}x9 stale`,
});
const between = (from, to) => (minute) => minute >= from && minute <= to;
const never = () => false;

test.skipIf(!hasPromtool).for([
  ['a planned restart', [restarts('0x9 1x40'), planned(1, 10)], never],
  ['one that comes long after its patch', [restarts('0x24 1x25'), planned(1, 5)], never],
  ['one that is scraped before its worker', [restarts('0x9 1x40'), planned(1, 11)], never],
  ['a release and its rollback', [restarts('3x9 4x3 5x36'), planned(4, 9), planned(5, 13)], never],
  [
    'one that two workers show',
    [restarts('0x9 1x40'), planned(1, 9), planned(1, 10, { instance: 'two' })],
    never,
  ],
  ['a crash', [restarts('0x9 1x40')], between(12, 24)],
  ['a crash after a planned restart', [restarts('0x9 1x4 2x35'), planned(1, 9)], between(17, 29)],
  [
    'a crash beside one that two workers show',
    [restarts('0x9 2x40'), planned(1, 9), planned(1, 9, { instance: 'two' })],
    between(12, 24),
  ],
  [
    'a crash of a new pod with the same name',
    [restarts('0x9 1x40'), planned(1, 2, { uid: 'earlier' })],
    between(12, 24),
  ],
])('the restart alert, after %s', ([, series, fires]) => {
  const alert = {
    exp_labels: { ...CONTAINER, severity: 'warning' },
    exp_annotations: { summary: 'app of cache-0 has restarted, and no rollout asked for that.' },
  };
  // Prometheus 2 and 3 disagree on whether a range includes its first sample.
  const minutes = Array.from({ length: 50 }, (_, minute) => minute).filter(
    (minute) => fires(minute) === fires(minute + 1) || !fires(minute),
  );
  const checks = minutes.map((minute) => ({
    eval_time: `${minute}m`,
    alertname: 'ContainerRestarted',
    exp_alerts: fires(minute) ? [alert] : [],
  }));
  const dir = mkdtempSync(join(tmpdir(), 'promtool-'));
  const tests = [{ interval: '1m', input_series: series, alert_rule_test: checks }];
  writeFileSync(join(dir, 'test.yaml'), JSON.stringify({ rule_files: [RULES], tests }));
  const { status, stdout, stderr } = spawnSync('promtool', ['test', 'rules', 'test.yaml'], {
    cwd: dir,
    encoding: 'utf8',
  });
  rmSync(dir, { recursive: true });
  expect(status, stdout + stderr).toBe(0);
});
