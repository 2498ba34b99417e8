// Asks for /healthz again and again, from a process that has nothing else to do. Each message gets the slowest answer since the last.
import { setTimeout as sleep } from 'node:timers/promises';

let slowestMs = 0;
process.on('disconnect', () => process.exit());
await fetch(process.argv[2]);
process.on('message', () => {
  process.send(slowestMs);
  slowestMs = 0;
});
for (; ; await sleep(50)) {
  const start = performance.now();
  await (await fetch(process.argv[2])).text();
  slowestMs = Math.max(slowestMs, performance.now() - start);
}
