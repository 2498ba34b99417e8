import { existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { dirname, resolve } from 'node:path';
import type { Command } from 'commander';
import type { InitPlan } from '../../config/init/plan.js';
import { CONFIG_FILE } from '../../config/default-names.js';
import { absolute } from '../../config/paths.js';
import { prepareStateFolder } from '../../config/state-folder.js';
import { Fault, messageOf } from '../../core/result.js';
import { visible } from '../../core/text.js';
import { printJson } from '../output/print.js';

interface InitOptions {
  from?: string;
  project?: string;
  out: string;
  json?: boolean;
}

function writeNew(configFile: string, { yaml, secrets }: InitPlan): string | undefined {
  const secretsFile = secrets && absolute(dirname(configFile), secrets.file);
  const taken = [configFile, secretsFile].find((file) => file !== undefined && existsSync(file));
  if (taken)
    throw new Fault(
      'usage',
      `${taken} already exists, and init never overwrites. Move it, or use --out with another folder.`,
    );
  try {
    mkdirSync(dirname(configFile), { recursive: true });
    if (secretsFile) {
      prepareStateFolder(dirname(secretsFile));
      writeFileSync(secretsFile, secrets.text, { flag: 'wx', mode: 0o600 });
    }
    writeFileSync(configFile, yaml, { flag: 'wx' });
  } catch (error) {
    throw new Fault('usage', `Cannot write the config: ${messageOf(error)}`, { cause: error });
  }
  return secretsFile;
}

async function init({ from, project = '.', out, json }: InitOptions): Promise<void> {
  const { readClientFile, usualClientFiles } = await import('../../config/init/client-file.js');
  const { importPlan, starterPlan } = await import('../../config/init/plan.js');
  const config = resolve(out);
  const plan =
    from === undefined
      ? starterPlan(config, process.env)
      : importPlan(readClientFile(from, resolve(project)), config, process.env);
  const secrets = writeNew(config, plan);
  const { servers, client, notes } = plan;
  const state = absolute(dirname(config), plan.state);
  const found = from === undefined ? usualClientFiles().filter((file) => existsSync(file)) : [];
  if (found.length)
    notes.push(`To start from a client's servers, remove it and use --from with: ${found.join(', ')}`);
  if (json) return printJson({ config, state, secrets: secrets ?? null, servers, client, notes });
  const flag = config === resolve(CONFIG_FILE) ? '' : ` --config ${out}`;
  const paragraphs = [
    `Wrote ${config}${servers.length ? ` with ${servers.join(', ')}.` : '. Add your servers to it.'}`,
    `Its ledger and keys will be in ${state}.`,
    secrets && `Its secrets belong in ${secrets}, which only you can read.`,
    notes.join('\n'),
    from === undefined
      ? "Add this to your client's MCP config:"
      : `In ${from}, replace those servers' entries with these:`,
    plan.clientToml ?? JSON.stringify(client, null, 2),
    `Then check it with \`countersign doctor${flag}\`, and start it with \`countersign serve${flag}\`.`,
  ];
  console.log(visible(paragraphs.filter(Boolean).join('\n\n')));
}

export function registerInit(program: Command): void {
  program
    .command('init')
    .description('write countersign.yaml, and print the client config that points at it')
    .option(
      '--from <file>',
      'take the servers from the MCP config of Claude Code, Claude Desktop, Codex, Cursor, Gemini CLI, opencode or VS Code',
    )
    .option('--project <folder>', 'which project of ~/.claude.json to take (default: the working folder)')
    .option('--out <file>', 'the file to write', CONFIG_FILE)
    .option('--json', 'print JSON')
    .action(init);
}
