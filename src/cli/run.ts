import { CommanderError } from 'commander';
import { Fault } from '../core/result.js';
import { visible } from '../core/text.js';
import { program } from './program.js';

const EXIT_FAILED = 1;
const EXIT_BAD_USAGE = 2;

function report(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? 0 : EXIT_BAD_USAGE;
  const { code, path } = (error ?? {}) as NodeJS.ErrnoException;
  if (code === 'ENOSPC' || code === 'EDQUOT') {
    console.error(
      visible(`The disk is full${path ? `, so ${path} could not be written` : ''}. Free some space.`),
    );
    return EXIT_FAILED;
  }
  if (!(error instanceof Fault)) {
    console.error(error);
    return EXIT_FAILED;
  }
  console.error(visible(error.message));
  return error.code === 'config' || error.code === 'usage' ? EXIT_BAD_USAGE : EXIT_FAILED;
}

// A reader that leaves early, such as `head`, must not stop a command half-way or change its exit status.
for (const stream of [process.stdout, process.stderr]) {
  stream.on('error', (error: NodeJS.ErrnoException) => {
    if (error.code !== 'EPIPE') throw error;
  });
}

try {
  await program.parseAsync();
} catch (error) {
  process.exitCode = report(error);
  // Whatever the failed command left open must not keep it alive once its output is written.
  process.stdout.write('', () => process.stderr.write('', () => process.exit()));
}
