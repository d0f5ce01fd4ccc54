import { describe, expect, test } from 'vitest';
import { renderSurvey } from '../../cli/view/survey.js';
import { judgeChange, surveyWorkload } from '../../core/preview/survey.js';

const server = { minor: 34, resize: true };

function template({ metadata = {}, init = '', ...app } = {}) {
  const initContainers = init ? [{ name: 'setup', image: init }] : [];
  return {
    metadata,
    spec: { initContainers, containers: [{ name: 'app', image: 'cache:1', ...app }] },
  };
}
const annotated = (key: string, value: string) => ({ metadata: { annotations: { [key]: value } } });
const cpu = (amount: string) => ({ resources: { requests: { cpu: amount } } });
const RESTARTED = 'kubectl.kubernetes.io/restartedAt';

describe('a past change', () => {
  test.for([
    ['an image', {}, { image: 'cache:2' }, {}],
    ['a label', {}, { metadata: { labels: { tier: 'hot' } } }, {}],
    ['a CPU request', cpu('1'), cpu('2'), {}],
    ['a live annotation', {}, annotated('prometheus.io/port', '1'), {}],
    ['a restart', {}, annotated(RESTARTED, 'now'), { restartInPlace: true }],
    [
      'a checksum',
      annotated('checksum', 'a'),
      annotated('checksum', 'b'),
      { restartAnnotations: ['checksum'], restartInPlace: true },
    ],
    [
      'a checksum and an image',
      annotated('checksum', 'a'),
      { ...annotated('checksum', 'b'), image: 'cache:2' },
      { restartAnnotations: ['checksum'] },
    ],
    ['an init image', { init: 'setup:1' }, { init: 'setup:2' }, { skipInit: ['setup'] }],
  ])('of %s goes in place', ([, from, to, options]) => {
    const { method, options: needed } = judgeChange(template(from), template(to), server, false);
    expect([method, needed]).toEqual(['InPlace', options]);
  });

  test.for([
    ['env', {}, { env: [{ name: 'A', value: 'secret' }] }, server, 'env A of app'],
    ['env and a checksum', {}, { env: [{ name: 'A' }], ...annotated('sum', 'b') }, server, 'env'],
    ['the QoS class', {}, cpu('1'), server, 'BestEffort'],
    ['CPU on an old server', cpu('1'), cpu('2'), { minor: 31, resize: false }, 'cpu of app'],
  ])('of %s needs a new pod, whatever the options', ([, from, to, cluster, why]) => {
    const change = judgeChange(template(from), template(to), cluster, true);
    expect(change).toEqual({ method: 'Recreate', options: {}, why: expect.stringContaining(why) });
    expect(change.why).not.toContain('secret');
  });
});

function surveyDeployment(replicas: number, templates: [number, object][], annotations = {}) {
  const metadata = { name: 'web', namespace: 'shop', uid: 'u', annotations };
  const strategy = { rollingUpdate: { maxSurge: '25%', maxUnavailable: '25%' } };
  const selector = { matchLabels: { app: 'web' } };
  const sets = templates.map(([revision, each]) => ({
    metadata: {
      creationTimestamp: '2026-01-01T00:00:00Z',
      annotations: { 'deployment.kubernetes.io/revision': `${revision}` },
      ownerReferences: [{ uid: 'u', controller: true }],
    },
    spec: { template: each },
  }));
  return surveyWorkload(
    'Deployment',
    { workload: { metadata, spec: { replicas, strategy, selector, template: templates[0][1] } } },
    sets,
    server,
  );
}

const history = [
  [10, template({ image: 'cache:2', args: ['-v'] })],
  [1, template()],
  [2, template({ image: 'cache:2' })],
];

test.for([
  [3, { maxUnavailable: 1 }],
  [4, {}],
])("a Deployment of %i replicas is judged in its revisions' order", ([replicas, options]) => {
  const { changes } = surveyDeployment(replicas, history);
  expect(changes.map((each) => [each.revision, each.method, each.options])).toEqual([
    [2, 'InPlace', options],
    [10, 'Recreate', {}],
  ]);
});

test('the table counts changes, and warns of an annotation that has no effect', () => {
  const surveyed = surveyDeployment(3, history, { 'stayput.dev/rollout': 'step: 1' });
  expect(renderSurvey([surveyed])).toEqual([
    'NAMESPACE  WORKLOAD    MANAGED  CHANGES  IN PLACE  WITH OPTIONS  OPTIONS',
    'shop       deploy/web  no       2        0         1             maxUnavailable: 1',
    '',
    expect.stringContaining('Of 2 past changes, 0 would have gone in place, and 1 more with'),
    expect.stringMatching(/^Warning: deploy\/web -n shop: .*unknown key/),
  ]);
});

test('a managed workload with no guard is not shown as managed', () => {
  const surveyed = surveyDeployment(3, history, { 'stayput.dev/rollout': '{}' });
  expect(renderSurvey([surveyed])[1]).toContain('deploy/web  not guarded');
});

test('an empty namespace suggests -A', () => {
  expect(renderSurvey([], 'shop').join()).toContain('namespace shop. Try -A');
});
