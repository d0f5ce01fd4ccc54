// What release 0.1.0 made public. Users' programs, running workflows and objects in clusters depend
// on all of it, so a name may be added to these lists but none may be changed or removed.
import { fileURLToPath } from 'node:url';
import type { Command } from 'commander';
import ts from 'typescript';
import { describe, expect, test } from 'vitest';
import * as z from 'zod';
import { createProgram } from '../../cli/program.js';
import * as library from '../../client/index.js';
import { fleetId } from '../../core/api/contract.js';
import { fingerprint, hash } from '../../core/api/fingerprint.js';
import { KEYS } from '../../core/api/keys.js';
import * as requests from '../../core/api/requests.js';
import { parseSpec, spec, specFingerprint, managedSpec } from '../../core/api/spec.js';
import { scaleId } from '../../core/api/subject.js';
import { DEFAULT_TASK_QUEUE } from '../../core/api/target.js';
import type { Template } from '../../core/objects/objects.js';
import { templateKey } from '../../core/objects/template.js';
import * as workflows from '../../workflows/library.js';

const words = (text: string) => text.trim().split(/\s+/);

/** Fails with the released names, separated by white space, that are no longer there. */
function expectAll(present: string[], released: string): void {
  expect(words(released).filter((name) => !present.includes(name))).toEqual([]);
}

describe('names in Temporal', () => {
  test('workflows', () => {
    const functions = Object.entries(workflows).filter(([, value]) => typeof value === 'function');
    // Temporal takes a child workflow's type from the function's own name.
    for (const names of [functions.map(([name]) => name), functions.map(([, { name }]) => name)]) {
      expectAll(names, 'rollout replace release scale fleet plan inspect pin unpin');
    }
  });

  test('signals and the query, as stayput/workflows exports them', () => {
    expect({ ...workflows }).toMatchObject({
      pauseSignal: { type: 'signal', name: 'pause' },
      resumeSignal: { type: 'signal', name: 'resume' },
      advanceSignal: { type: 'signal', name: 'advance' },
      abortSignal: { type: 'signal', name: 'abort' },
      supersedeSignal: { type: 'signal', name: 'supersede' },
      progressSignal: { type: 'signal', name: 'progress' },
      statusQuery: { type: 'query', name: 'status' },
    });
  });

  test('workflow IDs and the default task queue', () => {
    const target = { kind: 'StatefulSet', name: 'cache', namespace: 'shop' } as const;
    expect(library.lockId('eu', target)).toBe('eu/shop/statefulset/cache');
    expect(scaleId('eu', target)).toBe('eu/shop/statefulset/cache/scale');
    expect(fleetId('eu', 'all')).toBe('eu/fleet/all');
    expect(DEFAULT_TASK_QUEUE).toBe('stayput');
  });
});

test('annotations, labels and the readiness gate', () => {
  expectAll(
    Object.values(KEYS),
    `stayput.dev/hold stayput.dev/update stayput.dev/stamp stayput.dev/serving stayput.dev/rollout
     stayput.dev/handled stayput.dev/replace stayput.dev/keep-volumes stayput.dev/when-scaled
     stayput.dev/pinned-to stayput.dev/probe-for stayput.dev/pre-pull stayput.dev/snapshot
     kubectl.kubernetes.io/restartedAt`,
  );
});

describe('the library', () => {
  // Types leave nothing to look at when the code runs, so the compiler is asked for them.
  const entry = fileURLToPath(new URL('../../client/index.ts', import.meta.url));
  const options = { lib: ['lib.es5.d.ts'], types: [], module: ts.ModuleKind.NodeNext };
  const host = ts.createCompilerHost(options);
  // Packages are left unresolved, since reading their types takes several seconds.
  host.resolveModuleNameLiterals = (literals, from) =>
    literals.map(({ text }) =>
      text.startsWith('.')
        ? ts.resolveModuleName(text, from, options, host)
        : { resolvedModule: undefined },
    );
  const program = ts.createProgram([entry], options, host);
  const checker = program.getTypeChecker();
  const exported = checker.getExportsOfModule(
    checker.getSymbolAtLocation(program.getSourceFile(entry)!)!,
  );

  /** An interface's properties, or the strings of a union. */
  function membersOf(name: string): string[] {
    const type = checker.getDeclaredTypeOfSymbol(exported.find((each) => each.name === name)!);
    return type.isUnion()
      ? type.types.flatMap((member) => (member.isStringLiteral() ? [member.value] : []))
      : type.getProperties().map((property) => property.name);
  }

  test('values', () => {
    expectAll(Object.keys(library), 'connect Stayput Refusal Unreachable lockId');
  });

  test('types', () => {
    expectAll(
      exported.map(({ name }) => name),
      `Workflows SIGNALS SignalName STATUS_QUERY Advance fleetId Difference PlannedStep Plan Revision
       Inspection Pins FleetInput PinInput ReleaseInput ReplaceInput ScaleInput UnpinInput SpecInput
       FleetStatus MemberStatus Phase PodStatus Status Kind Target ConnectOptions FollowOptions
       History Listed ListOptions Report RunReport RunSummary RolloutOptions Signalled Started
       StartOptions StayputOptions Fleet TargetInput`,
    );
  });

  const counts = 'phase message step steps total updated inPlace recreated held';
  const status = `${counts} notes pods unconfirmedClaims previousRevision`;

  test.for(
    Object.entries({
      Stayput: `plan start follow wait signal status inspect history list replace release scale
                fleet pin unpin close`,
      Refusal: 'unconfirmedClaims',
      Phase:
        'Progressing Waiting Paused Stalled RollingBack Succeeded RolledBack Superseded Refused',
      Status: status,
      FleetStatus: `${status} members`,
      MemberStatus: `${counts} id wave`,
      PodStatus: 'name node state method why detail ordinal',
      Report: `${status} target fleet members run warning scale`,
      Started: 'attached',
      Signalled: 'signal ignored',
      Advance: 'step to',
      Plan: 'target message diff steps pods hints warnings maxUnavailable refused',
      Difference: 'path from to',
      PlannedStep: 'step pods',
      Revision: 'revision createdAt images template current',
      Inspection: 'target template held upToDate watched problem status revisions',
      History: 'target revisions runs',
      Pins: 'message policy pods',
      ListOptions: 'namespace running all limit',
      StayputOptions: 'taskQueue workerTimeoutMs',
      RolloutOptions: 'signal supersede onSupersede',
    }),
  )('the members of %s', ([name, released]) => {
    expectAll(membersOf(name), released);
  });
});

describe('JSON keys of requests', () => {
  interface JsonSchema {
    properties?: Record<string, JsonSchema>;
    items?: JsonSchema;
    anyOf?: JsonSchema[];
    enum?: string[];
  }

  /** Every key as `order.first`, and every choice as `onFailure=Pause`. */
  function pathsOf({ properties = {}, items, anyOf = [], ...rest }: JsonSchema, at = ''): string[] {
    return [
      at,
      ...Object.entries(properties).flatMap(([key, inner]) =>
        pathsOf(inner, at ? `${at}.${key}` : key),
      ),
      ...[...anyOf, ...(items ? [items] : [])].flatMap((inner) => pathsOf(inner, at)),
      ...(rest.enum ?? []).map((choice) => `${at}=${choice}`),
    ];
  }

  const under = (prefix: string, paths: string) =>
    words(paths)
      .map((path) => `${prefix}.${path}`)
      .join(' ');

  const target = under('target', 'kind=StatefulSet kind=DaemonSet kind=Deployment name namespace');
  const hook = `http.port http.path http.method=GET http.method=POST http.method=PUT
    http.method=PATCH http.method=DELETE http.scheme=HTTP http.scheme=HTTPS http.headers http.body
    exec.command exec.container activity.name activity.taskQueue activity.input timeout retries`;
  const perPod = `maxUnavailable minReady timeout pin=Preferred pin=Required pin=None allowOwned drain
    reason ${under('hooks.beforeUpdate', hook)} ${under('hooks.afterReady', hook)}`;
  const options = `${perPod} strategy=InPlaceIfPossible strategy=InPlaceOnly strategy=Recreate steps
    onFailure=Pause onFailure=Rollback liveAnnotations restartAnnotations skipInit restartInPlace
    order.first order.last order.by skip prePull checks.name checks.query checks.min checks.max`;
  const change = under('change', 'images patch restart manifest revision=previous');
  const rollout = `${target} ${change} ${options}`;

  test.for([
    ['rollout and plan', spec, rollout],
    ['stayput.dev/rollout', managedSpec, `${options} group`],
    [
      'replace',
      requests.replaceRequest,
      `${target} ${perPod} pods volumes=keep volumes=fresh deleteClaims`,
    ],
    ['release', requests.releaseRequest, `${target} force timeout`],
    ['scale', requests.scaleRequest, `${target} replicas timeout allowOwned deleteClaims`],
    ['inspect', requests.inspectRequest, target],
    ['pin', requests.pinRequest, `${target} policy=Preferred policy=Required`],
    ['unpin', requests.unpinRequest, `${target} pods`],
    [
      'fleet',
      requests.fleetRequest,
      `name maxConcurrent onFailure=Pause onFailure=Rollback reason waves.name waves.maxConcurrent
       waves.then=pause waves.members.taskQueue ${under('waves.members.spec', rollout)}`,
    ],
  ] as const)('%s', ([, schema, released]) => {
    expectAll(pathsOf(z.toJSONSchema(schema, { io: 'input' }) as JsonSchema), released);
  });
});

describe('the command', () => {
  const program = createProgram('stayput', '0.1.0', () => undefined);

  /** `--flag=` takes a value, and `--flag...` takes several. */
  function flagsOf({ options }: Command): string[] {
    return options.flatMap(({ short, long, required, variadic }) => [
      ...(short ? [`${short}/${long}`] : []),
      `${long}${variadic ? '...' : required ? '=' : ''}`,
    ]);
  }

  test('global flags', () => {
    expectAll(
      flagsOf(program),
      `-n/--namespace --namespace= -o/--output --output= --task-queue= --address= --profile=
       --codec= --worker-timeout= -V/--version`,
    );
  });

  const file = '-f/--filename --filename=';
  const change = `--image... --patch= --restart ${file} --workload-only --spec=`;
  const budget =
    '--max-unavailable= --min-ready= --timeout= --pin= --drain= --allow-owned --reason=';
  const pace = `${budget} --strategy= --steps= --on-failure= --pre-pull --skip= --restart-in-place
    --skip-init= --restart-annotation= --live-annotation= --supersede --detach --until=`;
  const flags = {
    demo: '--keep',
    sandbox: '--no-sample',
    plan: `${change} ${pace}`,
    rollout: `${change} ${pace}`,
    undo: `--to-revision= ${pace}`,
    fleet: `${file} --detach --until=`,
    advance: '--step= --to=',
    status: '-w/--watch --watch',
    wait: '--until= --timeout=',
    list: '--running --all --limit=',
    scale: '--replicas= --timeout= --allow-owned -y/--yes --yes --detach',
    replace: `--volumes= ${budget} -y/--yes --yes --detach`,
    release: '--force --timeout= --detach',
    pin: '--policy=',
    worker: `--namespaces= --allow-exec --prometheus-url= --webhook-port= --webhook-host=
      --webhook-cert-dir= --health-port= --health-host= --no-watch --log-level= --kubeconfig=`,
    install: '--webhook-url= --cert-dir= --service= --kubeconfig=',
  };

  test('subcommands', () => {
    expectAll(
      program.commands.map((command) => command.name()),
      `${Object.keys(flags).join(' ')} pause resume abort history unpin`,
    );
  });

  test.for(Object.entries(flags))('flags of %s', ([name, released]) => {
    expectAll(flagsOf(program.commands.find((command) => command.name() === name)!), released);
  });
});

describe('fingerprints', () => {
  test('of any value', () => {
    expect(hash('cache')).toBe(643674085);
    expect(fingerprint({ b: [1, null], a: null })).toBe('01zldld1b1wh9h');
  });

  // Holds and pod records name templates by these.
  test.for([
    ['15ksoet0xhv2xx', { spec: { containers: [{ name: 'app', image: 'cache:1' }] } }],
    [
      '15ksoet0xhv2xx',
      {
        metadata: { creationTimestamp: null, labels: { 'pod-template-hash': '5d8f' } },
        spec: { containers: [{ image: 'cache:1', name: 'app' }] },
      },
    ],
    [
      '1gu9pc80belsrp',
      {
        metadata: { labels: { app: 'cache' }, annotations: { note: 'café ☕', 10: 'a', 9: 'b' } },
        spec: {
          containers: [
            {
              name: 'app',
              image: 'cache:2',
              env: [{ name: 'A', value: '' }],
              resources: { requests: { cpu: '500m', memory: '1288490188800m' } },
            },
          ],
          securityContext: {},
          nodeName: null,
        },
      },
    ],
  ] as const)('of a template: %s', ([released, template]) => {
    expect(templateKey(template as unknown as Template)).toBe(released);
  });

  // A repeated request finds its run by these, so a new option must have no default in the schema.
  const target = { kind: 'StatefulSet', name: 'cache' };
  test.for([
    ['1h96ky91buwmwd', { target }],
    [
      '18qe7b91bxiog5',
      {
        target,
        change: { images: { app: 'cache:2' } },
        steps: [1, 'pause', '25%', '10m'],
        maxUnavailable: '2',
        reason: 'any',
      },
    ],
    [
      '0josj2y1wyz5p1',
      {
        target: { kind: 'deployment', name: 'web', namespace: 'shop' },
        change: { patch: { spec: { minReadySeconds: 5 } }, restart: true },
        steps: ['5m'],
        hooks: {
          beforeUpdate: [{ http: { port: 8080 } }],
          afterReady: [
            { exec: { command: ['true'] } },
            { activity: { name: 'warm', taskQueue: 'own' } },
          ],
        },
        checks: [{ name: 'errors', query: 'up', min: 1 }],
      },
    ],
  ] as const)('of a spec: %s', ([released, input]) => {
    expect(specFingerprint(parseSpec(input))).toBe(released);
  });
});
