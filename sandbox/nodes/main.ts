import type { SimulatorSettings } from './cluster.js';
import { controlServer } from './control.js';
import { execServer } from './exec.js';
import { Simulator } from './simulator.js';

const settings = JSON.parse(process.argv[2] ?? '') as SimulatorSettings;
const simulator = new Simulator(settings);
execServer(simulator, settings).listen(settings.kubeletPort, '127.0.0.1');
await simulator.start();
controlServer(simulator).listen(settings.controlPort, '127.0.0.1');
