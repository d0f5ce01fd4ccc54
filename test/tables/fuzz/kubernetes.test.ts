import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import fc from 'fast-check';
import { afterAll, describe, expect, test } from 'vitest';
import { stringify } from 'yaml';
import { loadContext } from '../../../kube/connection/kubeconfig.js';
import { errorMessageOf, unquoted } from '../../../kube/error-message.js';
import { BadKubeconfig } from '../../../kube/errors.js';
import { expectBothOutcomes, forAll, withinLimit } from './fuzzing.js';
import { jumble, mistyped, mutated, repeated } from './inputs.js';

describe("the API server's messages", () => {
  const SECRET = 'hunter2';
  const pieces = [
    'map[',
    'map: ',
    ']',
    '] ',
    '"',
    '\\',
    '": ',
    'patch: Invalid value: "',
    '\n',
    ' ',
  ];
  const all = [
    ...pieces,
    'value:',
    'pod updates may not change fields',
    'does not contain declared merge key',
  ];

  test('an env value is not repeated, whatever is around it', () => {
    const templates = fc.constantFrom(
      (value: string) =>
        `Pod "a" is invalid: patch: Invalid value: ${JSON.stringify(`{"value":${JSON.stringify(value)}}`)}: strict decoding error`,
      (value: string) => `map: map[value:${value}] does not contain declared merge key: name`,
      (value: string) => `cannot merge [map[name:A value:${value}]] into a string`,
      (value: string) =>
        `spec: Forbidden: pod updates may not change fields other than images\n- ${value}`,
    );
    forAll(fc.tuple(templates, jumble(all, 3), jumble(all, 3)), ([template, before, after]) => {
      const message = unquoted(template(before + SECRET + after));
      expect(message).not.toContain(SECRET);
      expect(message).not.toBe('');
    });
  });

  test.for([
    ['Pod "a" is invalid: patch: Invalid value: "{\\"a\\":1}": unknown field', 'unknown field'],
    [
      'map: map[value:a] does not contain declared merge key: name',
      'an item of a list does not contain declared merge key: name',
    ],
    ['cannot merge [map[name:A value:a]] into a string', 'cannot merge … into a string'],
    ['selector map[app:a] does not match', 'selector map[app:a] does not match'],
    [
      'pod updates may not change fields other than images\n- a',
      'pod updates may not change fields other than images',
    ],
  ] as const)('the cause is kept of %j', ([message, kept]) => {
    expect(errorMessageOf(JSON.stringify({ message }))).toBe(kept);
  });

  test('any body of a failed response gives text', () => {
    const status = { kind: 'Status', message: 'forbidden' };
    const bodies = fc.oneof(
      mutated(status).map((each) => JSON.stringify(each)),
      mistyped([JSON.stringify(status)]),
    );
    forAll(bodies, (body) => expect(errorMessageOf(body)).toBeTypeOf('string'), 100);
  });

  test('a message that quotes no object is unchanged', () => {
    forAll(
      jumble(['spec.containers[0]', ': ', '"a"', ' Invalid value', 'map', '\n', ']']),
      (text) => expect(unquoted(text)).toBe(text),
    );
  });

  // A message can quote a whole request, and the API server takes requests of up to 3 MiB.
  const LARGEST = 3 * 1024 * 1024;

  test.for(all)('a message of only %j gets no longer', (piece) => {
    const message = piece.repeat(LARGEST / piece.length);
    expect(withinLimit(() => unquoted(message)).length).toBeLessThanOrEqual(message.length);
  });

  test('any other long one is read too', () => {
    forAll(repeated(all, LARGEST), (text) => expect(unquoted(text)).toBeTypeOf('string'), 10);
  });
});

describe('a kubeconfig', () => {
  const SECRET = 'hunter2';
  const folder = mkdtempSync(join(tmpdir(), 'stayput-fuzz-'));
  afterAll(() => rmSync(folder, { recursive: true }));

  const configOf = (user: object) => ({
    'current-context': 'test',
    clusters: [
      {
        name: 'test',
        cluster: { server: 'https://127.0.0.1:1', 'certificate-authority': 'ca.crt' },
      },
    ],
    users: [{ name: 'test', user }],
    contexts: [{ name: 'test', context: { cluster: 'test', user: 'test', namespace: 'shop' } }],
  });
  const exec = {
    apiVersion: 'client.authentication.k8s.io/v1',
    command: './login',
    args: ['a'],
    env: [{ name: 'A', value: 'b' }],
  };
  const valid = [
    { token: 'a', as: 'b', 'as-groups': ['c'], 'as-user-extra': { d: ['e'] } },
    { tokenFile: 'token', 'client-certificate': 'a.crt', 'client-key': 'a.key' },
    { 'auth-provider': { name: 'oidc', config: { 'id-token': 'a' } } },
    { exec },
  ].map(configOf);

  /** Only reads the file: nothing is connected to, and no plugin is run. */
  function load(text: string): ReturnType<typeof loadContext> | BadKubeconfig {
    const file = join(folder, 'config');
    writeFileSync(file, text);
    try {
      return loadContext(file, undefined, {});
    } catch (error) {
      if (error instanceof BadKubeconfig) return error;
      throw error;
    }
  }

  test('that is damaged gives a context with a server, or is refused', () => {
    const accepted: boolean[] = [];
    const texts = fc.oneof(
      mutated(...valid).map((each) => stringify(each)),
      mistyped(valid.map((each) => stringify(each))),
    );
    forAll(
      texts,
      (text) => {
        const result = load(text);
        accepted.push(!(result instanceof Error));
        if (result instanceof Error) expect(result.message).toMatch(/kubeconfig|config\b/);
        else expect(new URL(result.cluster.server).protocol).toMatch(/^https?:$/);
      },
      150,
    );
    expectBothOutcomes(accepted);
  });

  test('with a syntax error next to the token is refused without quoting it', () => {
    const broken = jumble(['"', '[', '{', '*', ': ', '!', '@', '\t', '\\', '|'], 3);
    forAll(
      fc.tuple(broken, broken),
      ([before, after]) => {
        const text = stringify(configOf({ token: SECRET })).replace(
          SECRET,
          before + SECRET + after,
        );
        const result = load(text);
        if (result instanceof Error) expect(result.message).not.toContain(SECRET);
      },
      100,
    );
  });
});
