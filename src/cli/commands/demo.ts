import type { Command } from 'commander';

export function registerDemo(program: Command): void {
  program
    .command('demo')
    .description('a guided tour in a temporary folder: an agent publishes a report, and you approve it')
    .option('--auto', 'play the approver too, and exit 0 only if every step held')
    .action(async ({ auto = false }: { auto?: boolean }) => {
      const { runDemo } = await import('../demo/story.js');
      await runDemo({ auto });
    });
}
