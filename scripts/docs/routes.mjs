import { FIELD_COLUMNS, jsonSchemaOf, rowsBelow } from './fields.mjs';
import { code, page, sentence, table } from './markdown.mjs';

const INTRO = `# Routes

This page lists every REST route, who may call it and what it takes. [The REST API](api.md) explains tokens, waiting and
errors. A running gateway also describes each answer, as OpenAPI:

\`\`\`sh
curl http://127.0.0.1:8788/openapi.json
\`\`\``;

const CALLERS = {
  anyone: 'It needs no token.',
  agent: 'It is for agents.',
  approver: 'It is for approvers.',
  either: 'It is for approvers, and for an agent on what is its own.',
};

const fields = (title, schema) => schema && table([title, ...FIELD_COLUMNS], rowsBelow(jsonSchemaOf(schema)));

const meanings = (title, entries = {}) =>
  table(
    [title, 'Meaning'],
    Object.entries(entries).map(([name, meaning]) => [code(name), sentence(meaning)]),
  );

export const routesPage = (routes) =>
  page('src/gateway/rest', [
    INTRO,
    ...routes.flatMap(({ method, path, summary, who, query, body, headers, statuses }) => [
      `## ${code(`${method.toUpperCase()} ${path}`)}`,
      `${sentence(summary)} ${CALLERS[who]}`,
      fields('Query parameter', query),
      fields('Body field', body),
      meanings('Header', headers),
      meanings('Status', statuses),
    ]),
  ]);
