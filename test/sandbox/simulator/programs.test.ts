import { execFileSync } from 'node:child_process';
import { createHash } from 'node:crypto';
import { getEventListeners, once } from 'node:events';
import { mkdirSync, mkdtempSync, readFileSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { expect, test as base } from 'vitest';
import { findPrograms } from '../../../sandbox/index.js';
import { sourceOf } from '../../../sandbox/programs/catalog.js';

const sha256 = (content: string | Buffer) => createHash('sha256').update(content).digest('hex');

/** An empty cache and PATH, and a local server in place of the makers'. */
async function openMachine() {
  const dir = mkdtempSync(join(tmpdir(), 'stayput-programs-'));
  const [cache, searchPath] = [join(dir, 'cache'), join(dir, 'bin')];
  mkdirSync(searchPath);
  const files = new Map<string, string | Buffer>();
  const server = createServer(({ url = '' }, response) => {
    const content = files.get(`https:/${url}`);
    response
      .writeHead(content ? 200 : 404, { 'Content-Length': content?.length ?? 0 })
      .end(content);
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const mirror = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return {
    dir,
    files,
    server,
    options: { cache, searchPath, mirror, kubernetesVersion: '1.34.3' },
    cached: () => readdirSync(join(cache, `${process.platform}-${process.arch}`)),
    install: (name: string, script: string) =>
      writeFileSync(join(searchPath, name), `#!/bin/sh\n${script}\n`, { mode: 0o755 }),
    publishKubectl(checksum = sha256('kubectl')) {
      const { release } = sourceOf('kubectl', '1.34.3');
      files.set(release.url, 'kubectl').set(release.checksumsUrl, checksum);
    },
  };
}

const test = base.extend<{ machine: Awaited<ReturnType<typeof openMachine>> }>({
  // eslint-disable-next-line no-empty-pattern -- Vitest reads a fixture's needs from this pattern.
  machine: async ({}, use) => {
    const machine = await openMachine();
    await use(machine);
    machine.server.close().closeAllConnections();
    rmSync(machine.dir, { recursive: true });
  },
});

test('a program on PATH is used only if its version suits', async ({ machine }) => {
  machine.publishKubectl();
  machine.install('kubectl', 'echo "Client Version: v1.34.1"');
  expect((await findPrograms(['kubectl'], machine.options)).kubectl).toContain(
    machine.options.searchPath,
  );
  machine.install('kubectl', 'echo "Client Version: v1.29.0"');
  expect((await findPrograms(['kubectl'], machine.options)).kubectl).toContain(
    machine.options.cache,
  );
});

test('an archive is downloaded with progress, checked, unpacked and cached', async ({
  machine,
}) => {
  const { release } = sourceOf('temporal', '1.34.3');
  machine.install('packed', 'echo unpacked');
  writeFileSync(
    join(machine.dir, 'temporal'),
    readFileSync(join(machine.options.searchPath, 'packed')),
  );
  const archive = execFileSync('tar', ['-czf', '-', '-C', machine.dir, 'temporal']);
  const listing = `${sha256('other')}  other.zip\n${sha256(archive)}  ${basename(release.url)}\n`;
  machine.files.set(release.url, archive).set(release.checksumsUrl, listing);
  const progress: string[] = [];

  const found = await findPrograms(['temporal'], {
    ...machine.options,
    onProgress: (line) => progress.push(line),
  });
  expect(execFileSync(found.temporal).toString()).toBe('unpacked\n');
  expect(progress.at(-1)).toContain('100%');
  machine.files.clear();
  expect(await findPrograms(['temporal'], machine.options)).toEqual(found);
});

test('Ctrl-C after a download raises no error, and finds no listener', async ({ machine }) => {
  machine.publishKubectl();
  const interrupt = new AbortController();
  await findPrograms(['kubectl'], { ...machine.options, signal: interrupt.signal });
  expect(getEventListeners(interrupt.signal, 'abort')).toEqual([]);
  const uncaught: Error[] = [];
  const record = (error: Error) => uncaught.push(error);
  process.on('uncaughtExceptionMonitor', record);
  interrupt.abort();
  await new Promise(setImmediate);
  process.off('uncaughtExceptionMonitor', record);
  expect(uncaught.map(({ message }) => message)).toEqual([]);
});

test('a download with the wrong checksum is refused and not kept', async ({ machine }) => {
  machine.publishKubectl(sha256('something else'));
  await expect(findPrograms(['kubectl'], machine.options)).rejects.toThrow(
    /Cannot get kubectl.*checksum/,
  );
  expect(machine.cached()).toEqual([]);
});

test('concurrent fetches end with one copy, and clear what a killed one left', async ({
  machine,
}) => {
  machine.publishKubectl();
  const deadPid = execFileSync('sh', ['-c', 'echo $$']).toString().trim();
  mkdirSync(
    join(machine.options.cache, `${process.platform}-${process.arch}`, `.partial-${deadPid}-x`),
    { recursive: true },
  );
  const found = await Promise.all([1, 2, 3].map(() => findPrograms(['kubectl'], machine.options)));
  expect(found.map(({ kubectl }) => readFileSync(kubectl, 'utf8'))).toEqual(
    Array(3).fill('kubectl'),
  );
  expect(machine.cached()).toHaveLength(1);
});

test('conda-forge is asked first, and the maker when that fails', async ({ machine }) => {
  machine.publishKubectl();
  machine.install('micromamba', `echo "$@" > ${machine.dir}/asked; exit 1`);
  const { kubectl } = await findPrograms(['kubectl'], machine.options);
  expect(readFileSync(join(machine.dir, 'asked'), 'utf8')).toContain(
    '--override-channels -c conda-forge kubernetes-client=1.34.3',
  );
  expect(readFileSync(kubectl, 'utf8')).toBe('kubectl');
});
