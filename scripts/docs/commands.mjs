import { code, page, sentence, table } from './markdown.mjs';

const INTRO = `# Commands

This page lists every command and its options. [Using the command line](cli.md) explains exit statuses and how a command
finds the gateway. Each command prints its own part of this page:

\`\`\`sh
countersign approve --help
\`\`\``;

/** An option that this many commands have is described once, at the end. */
const SHARED_FROM = 4;

const runnable = (command) =>
  command
    .createHelp()
    .visibleCommands(command)
    .filter((child) => child.name() !== 'help')
    .flatMap((child) => (child.commands.length > 0 ? runnable(child) : [child]));

const nameOf = (command) => (command.parent.parent ? `${nameOf(command.parent)} ` : '') + command.name();

const optionsOf = (command) =>
  command.options
    .filter((option) => !option.hidden)
    .map((option) => ({
      long: option.long,
      row: [
        code(option.flags),
        (option.mandatory ? 'Required. ' : '') + sentence(command.createHelp().optionDescription(option)),
      ],
    }));

export function commandsPage(program) {
  const commands = runnable(program);
  const usersOf = ({ row }) =>
    commands.filter((command) => optionsOf(command).some((other) => other.row.join() === row.join()));
  const isShared = (option) => usersOf(option).length >= SHARED_FROM;

  const sections = commands.flatMap((command) => {
    const options = optionsOf(command);
    const shared = options.filter(isShared).map(({ long }) => code(long));
    const described = command.registeredArguments.filter(({ description }) => description);
    return [
      `## ${code(nameOf(command))}`,
      `${code(`countersign ${nameOf(command)} ${command.usage()}`)}: ${sentence(command.description())}`,
      table(
        ['Takes', 'Meaning'],
        [
          ...described.map((argument) => [code(argument.name()), sentence(argument.description)]),
          ...options.filter((option) => !isShared(option)).map(({ row }) => row),
        ],
      ),
      shared.length > 0 && `[Shared options](#shared-options): ${shared.join(', ')}.`,
    ];
  });

  const sharedRows = new Map(
    commands
      .flatMap(optionsOf)
      .filter(isShared)
      .map(({ row }) => [row.join(), row]),
  );
  return page('src/cli', [
    INTRO,
    ...sections,
    '## Shared options',
    table(['Option', 'Meaning'], [...sharedRows.values()]),
  ]);
}
