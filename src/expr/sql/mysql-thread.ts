// On some short texts the MySQL parser backtracks for hours, or overflows its stack and never works again.
// So it runs in a thread, which can be ended and replaced.
import { createRequire } from 'node:module';
import { MessageChannel, receiveMessageOnPort, Worker } from 'node:worker_threads';

const START_MS_MAX = 20_000;
/** The whole process waits for the parser, so a text gets time by its length, as it pays steps by its length. */
const MS_PER_TEXT = 200;
const MS_PER_CHAR = 0.018;
const PARSE_MS_MAX = 2000;
const LOOK_MS = 20;
/** The parser is compiled as it is first used. This text pays for that, so that the first real one does not. */
const FIRST_TEXT = `
  with c as (select a, count(*) from t join u on t.a = u.a where b in (1, 'x') group by a order by 2 limit 1)
  select * from c; insert into t (a) values (1); update t set a = a + 1 where b like 'x'; delete from t`;

const PROGRAM = `
  const { library, port, done } = require('node:worker_threads').workerData;
  const { init, Parser } = require(library);
  const answer = (json) => { port.postMessage(json); Atomics.store(done, 0, 1); Atomics.notify(done, 0); };
  init().then(() => {
    port.on('message', (text) => {
      try { answer(Parser.parseToJson(text, 'mysql')); }
      catch (error) { answer(error.message.startsWith('sql parser error') ? '[]' : undefined); }
    });
  });`;

function cpuMs(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1000;
}

function start() {
  const { port1, port2: port } = new MessageChannel();
  const done = new Int32Array(new SharedArrayBuffer(4));
  const library = createRequire(import.meta.url).resolve('@guanmingchiu/sqlparser-ts');
  const worker = new Worker(PROGRAM, {
    eval: true,
    execArgv: [],
    workerData: { library, port, done },
    transferList: [port],
  });
  // A thread that has failed gives no answer, which is how the caller learns of it.
  worker.on('error', () => {}).unref();
  function answer(workMs: number, withinMs: number): string {
    const cpuBefore = cpuMs();
    for (let waitedMs = 0; waitedMs < withinMs; waitedMs += LOOK_MS) {
      // Time that a busy machine gave to other processes does not count against the text.
      if (waitedMs >= workMs && cpuMs() - cpuBefore >= workMs) break;
      Atomics.wait(done, 0, 0, LOOK_MS);
      // A late notice of the previous answer also ends the wait.
      if (Atomics.load(done, 0) === 1) break;
    }
    const json: unknown = Atomics.exchange(done, 0, 0) === 1 && receiveMessageOnPort(port1)?.message;
    if (typeof json === 'string') return json;
    thread = undefined;
    void worker.terminate();
    throw new Error('The MySQL parser gave no answer');
  }
  port1.postMessage(FIRST_TEXT);
  answer(START_MS_MAX, START_MS_MAX);
  return (text: string) => {
    port1.postMessage(text);
    return answer(MS_PER_TEXT + text.length * MS_PER_CHAR, PARSE_MS_MAX);
  };
}

let thread: ((text: string) => string) | undefined;

/** The statements as syntax trees, or none for text that does not parse. */
export const parseMysql = (text: string): unknown[] => JSON.parse((thread ??= start())(text)) as unknown[];
