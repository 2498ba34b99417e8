import type { Command } from 'commander';

export function registerConfigSchema(program: Command): void {
  program
    .command('config-schema')
    .description('print the JSON Schema of countersign.yaml, for editors')
    .option('--json', 'print JSON, as it does anyway')
    .action(async () => {
      const { configJsonSchema } = await import('../../config/json-schema.js');
      console.log(JSON.stringify(configJsonSchema(), null, 2));
    });
}
