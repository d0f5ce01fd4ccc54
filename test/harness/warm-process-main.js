// Runs `stayput` once for each message from its parent, so that Node loads the modules only once.
import { AsyncLocalStorage } from 'node:async_hooks';
import process from 'node:process';
import { setTimeout, clearTimeout } from 'node:timers';
import tls from 'node:tls';
import { pathToFileURL } from 'node:url';

const [node, , main] = process.argv;
const exit = process.exit.bind(process);

/** A run that leaves a timer or a connection behind for longer than this ends the process. */
const DRAIN_MS = 2000;

// Some builds of OpenSSL offer P-384 first, whose handshake takes ten times the CPU.
tls.DEFAULT_ECDH_CURVE = 'P-256';

// Each Temporal connection has a storage, which slows every promise until it is disabled.
const storages = new Set();
const { run } = AsyncLocalStorage.prototype;
AsyncLocalStorage.prototype.run = function (...args) {
  storages.add(this);
  return run.apply(this, args);
};

let runs = 0;

process.on('disconnect', exit);
process.on('message', async ({ args, env }) => {
  process.argv = [node, main, ...args];
  for (const name of Object.keys(process.env)) delete process.env[name];
  Object.assign(process.env, env);
  const code = await new Promise((resolve) => {
    process.exit = resolve;
    // A new URL evaluates the entry point again, and none of its imports.
    void import(`${pathToFileURL(main)}?run=${++runs}`);
  });
  // In both streams, so that the parent knows when it has read all of the output.
  for (const stream of [process.stdout, process.stderr]) stream.write(`\0exit ${code}\0`);
  await drained();
  for (const storage of storages) storage.disable();
  storages.clear();
  for (const name of ['uncaughtException', 'SIGINT', 'SIGTERM', 'SIGHUP']) {
    process.removeAllListeners(name);
  }
  for (const stream of [process.stdout, process.stderr]) stream.removeAllListeners('error');
  process.send('idle');
});

async function drained() {
  const limit = setTimeout(exit, DRAIN_MS).unref();
  process.channel.unref();
  await new Promise((resolve) => process.once('beforeExit', resolve));
  process.channel.ref();
  clearTimeout(limit);
}
