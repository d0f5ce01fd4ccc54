import { expect, test } from 'vitest';
import { options } from '../../core/api/spec.js';
import { describeMethodReason } from '../../core/reasons/method.js';
import { chooseMethod } from '../../core/update/method.js';
import { templateChangesOf } from '../../core/update/template-changes.js';

const mounts = (...names) => ({ volumeMounts: names.map((name) => ({ name, mountPath: name })) });
const fromSecret = { envFrom: [{ secretRef: { name: 'db.login' } }] };

function base() {
  const csi = { driver: 'secrets-store', volumeAttributes: { secretProviderClass: 'vault' } };
  return {
    metadata: { annotations: {} },
    spec: {
      volumes: [
        { name: 'config', configMap: { name: 'app-config' } },
        { name: 'seed', configMap: { name: 'seed' } },
        { name: 'rules', projected: { sources: [{ configMap: { name: 'rules' } }] } },
        { name: 'vault', csi },
        { name: 'scratch', emptyDir: {} },
      ],
      initContainers: [{ name: 'setup', image: 'setup:1', ...mounts('seed') }],
      containers: [
        { name: 'app', image: 'app:1', ...mounts('config'), ...fromSecret },
        { name: 'proxy', image: 'proxy:1', ...mounts('config', 'vault') },
        { name: 'log', image: 'log:1', ...fromSecret },
        { name: 'alerts', image: 'alerts:1', ...mounts('rules', 'scratch') },
      ],
    },
  };
}

const marked = (name, value = 'new') => {
  return (template) => (template.spec.containers[0].env = [{ name, value }]);
};
const annotated = (key) => (template) => (template.metadata.annotations[key] = 'new');
const LIFTED = { skipInit: ['setup'], keepEmptyDirs: ['alerts'] };
const ALL = ['app', 'proxy', 'log', 'alerts'];

function methodFor(edit, given, before = () => {}) {
  const [from, to] = [base(), base()];
  before(from);
  edit(to);
  const rules = options.parse({ restartInPlace: true, ...given });
  const containerStatuses = ALL.map((name) => ({ name, imageID: `${name}@sha256:0f` }));
  return chooseMethod({
    pod: { ...from, status: { containerStatuses } },
    changes: templateChangesOf(from, to, { ...rules, injectorLabels: [] }),
    to,
    admitted: {},
    restartInPlace: rules.restartInPlace,
    virtualNode: false,
  });
}

test.for([
  ['STAKATER_APP_CONFIG_CONFIGMAP', {}, ['app', 'proxy'], true],
  ['STAKATER_DB_LOGIN_SECRET', {}, ['app', 'log'], true],
  ['STAKATER_VAULT_SECRETPROVIDERCLASS', {}, ['proxy'], true],
  ['STAKATER_RULES_CONFIGMAP', { keepEmptyDirs: ['alerts'] }, ['alerts'], true],
  ['STAKATER_SEED_CONFIGMAP', { skipInit: ['setup'] }, ALL, true],
  ['STAKATER_READ_BY_API_CONFIGMAP', LIFTED, ALL, true],
])('%s restarts its readers in place', ([variable, given, restarts, needsFreshFiles]) => {
  const expected = { kind: 'InPlace', restarts, needsFreshFiles };
  expect(methodFor(marked(variable), given)).toMatchObject(expected);
  expect(methodFor(marked(variable), given, marked(variable, 'old'))).toMatchObject(expected);
  expect(methodFor(() => {}, given, marked(variable))).toMatchObject(expected);
});

test.for(['reloader.stakater.com/last-reloaded-from', 'wave.pusher.com/config-hash'])(
  '%s restarts every container in place',
  (key) => {
    expect(methodFor(annotated(key), LIFTED)).toMatchObject({ kind: 'InPlace', restarts: ALL });
  },
);

test.for([
  [marked('STAKATER_APP_CONFIG_CONFIGMAP'), { restartInPlace: false }, /new config/],
  [annotated('wave.pusher.com/config-hash'), { ...LIFTED, restartInPlace: false }, /config-hash/],
  [annotated('wave.pusher.com/config-hash'), {}, /only init container setup reads/],
  [marked('STAKATER_SEED_CONFIGMAP'), {}, /which init container setup reads/],
  [marked('STAKATER_RULES_CONFIGMAP'), {}, /alerts may keep its old config/],
  [marked('STAKATER_MODE'), {}, /env STAKATER_MODE of app/],
])('a mark that a restart would not serve recreates the pod (%#)', ([edit, given, why]) => {
  const { kind, reason } = methodFor(edit, given);
  expect([kind, describeMethodReason(reason)]).toEqual(['Recreate', expect.stringMatching(why)]);
});
