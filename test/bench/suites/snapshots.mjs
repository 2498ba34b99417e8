import { execFileSync } from 'node:child_process';
import { mkdirSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { childEnv, ROOT, tempFolder } from '../../support/processes.mjs';
import { interleave, target } from '../measure.mjs';

const FILES_PER_FOLDER = 20;

export async function snapshots({ defer, size }) {
  const parent = tempFolder();
  defer(() => rmSync(parent, { recursive: true, force: true }));
  const [root, files] = [join(parent, 'work'), size(20_000, 1000)];
  for (let n = 0; n < files; n++) {
    const at = Math.floor(n / FILES_PER_FOLDER);
    const folder = join(root, `package-${at % 40}`, `module-${at}`);
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, `file-${n}.js`), `export const value = ${n};\n`.repeat(40));
  }
  const env = { ...childEnv(), COUNTERSIGN_SNAPSHOTS: join(parent, 'store'), GIT_CONFIG_GLOBAL: '/dev/null' };
  const run = (program, ...args) => execFileSync(program, args, { cwd: root, env });
  const git = (...args) =>
    run('git', '-c', 'user.name=Bench', '-c', 'user.email=bench@example.com', '-c', 'gc.auto=0', ...args);
  // Packed, as a clone is.
  for (const args of [
    ['init', '-q'],
    ['add', '.'],
    ['commit', '-qm', 'All'],
    ['gc', '-q'],
  ])
    git(...args);

  // A process for each snapshot, as the hook has.
  const script = `import { openSnapshots } from ${JSON.stringify(join(ROOT, 'dist/src/workspace/snapshots/index.js'))};
    const taken = await openSnapshots().take('.');
    if (!taken.ok) throw new Error(taken.message);`;
  const take = () => run(process.execPath, '--input-type=module', '-e', script);
  const began = performance.now();
  take();
  const coldMs = performance.now() - began;

  let edits = 0;
  const afterAnEdit = (call) => () => {
    writeFileSync(join(root, 'package-0/module-0/file-0.js'), `export const value = ${++edits};\n`);
    call();
  };
  const { status, node, ours } = await interleave(
    {
      status: afterAnEdit(() => git('status')),
      node: () => run(process.execPath, '-e', '0'),
      ours: afterAnEdit(take),
    },
    { rounds: size(7, 1), calls: 3 },
  );
  return {
    targets: [
      target('warm snapshot in a new process / (git status + node -e 0)', {
        value: ours.p50,
        baseline: status.p50 + node.p50,
        atMost: 3,
      }),
    ],
    notes: [
      `The first snapshot of ${files} files took ${Math.round(coldMs)} ms, and git status ${Math.round(status.p50)} ms.`,
    ],
  };
}
