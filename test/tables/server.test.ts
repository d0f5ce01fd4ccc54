import { expect, onTestFinished, test, vi } from 'vitest';
import { KubeError } from '../../kube/errors.js';
import { Server, readServer } from '../../kube/informers/server.js';

test.for([
  [{ gitVersion: 'v1.32.3-eks-bcf3d70' }, ['pods'], { minor: 32, resize: false }],
  [{ gitVersion: 'v1.34.1', emulationMinor: '33' }, ['pods/resize'], { minor: 33, resize: true }],
  [undefined, undefined, {}],
])('a server that says %j and lists %j is read as %j', async ([version, names, facts]) => {
  const answers = {
    '/version': version,
    '/api/v1': names && { resources: names.map((name) => ({ name })) },
  };
  const get = async (path) => answers[path] ?? Promise.reject(new KubeError(403, 'forbidden'));
  expect(await readServer({ get })).toEqual(facts);
});

test('an upgrade of the server is noticed with no request for it', async () => {
  vi.useFakeTimers();
  onTestFinished(() => void vi.useRealTimers());
  let gitVersion = 'v1.32.3';
  const changed = vi.fn();
  const server = new Server({ get: async () => ({ gitVersion }) }, changed);
  await server.read();
  await vi.advanceTimersByTimeAsync(30_000);
  expect([server.facts.minor, changed.mock.calls.length]).toEqual([32, 1]);
  gitVersion = 'v1.33.0';
  await vi.advanceTimersByTimeAsync(30_000);
  expect([server.facts.minor, changed.mock.calls.length]).toEqual([33, 2]);
  server.stop();
});
