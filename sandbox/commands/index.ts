/* The entry point that `stayput demo` and `stayput sandbox` start. */
export { demo } from './demo.js';
export { sandbox } from './sandbox.js';
