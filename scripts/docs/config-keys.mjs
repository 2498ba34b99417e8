import { FIELD_COLUMNS, hasKeys, jsonSchemaOf, rowOf, rowsBelow } from './fields.mjs';
import { code, page, sentence, table } from './markdown.mjs';

const INTRO = `# Config keys

This page lists every key of \`countersign.yaml\`. [The config file](config.md) explains how the file is found and read.

In the tables, \`[]\` stands for each item of a list, and \`NAME\` for a name that you choose. A required key is needed only
when its parent is there. So \`servers[].timeout\` is written like this:

\`\`\`yaml
servers:
  - { name: pay, base_url: 'https://pay.example.com/mcp', timeout: 2m }
\`\`\``;

export function configKeysPage(schema) {
  const keys = Object.entries(jsonSchemaOf(schema).properties);
  const columns = ['Key', ...FIELD_COLUMNS];
  const listed = new Map();
  return page('the schemas in src/config', [
    INTRO,
    '## Top level',
    table(
      columns,
      keys.filter(([, node]) => !hasKeys(node)).map(([key, node]) => rowOf(key, node)),
    ),
    ...keys
      .filter(([, node]) => hasKeys(node))
      .flatMap(([key, node]) => [
        `## ${code(key)}`,
        sentence(node.description),
        table(columns, rowsBelow(node, key, listed)),
      ]),
  ]);
}
