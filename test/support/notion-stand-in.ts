import { randomUUID } from 'node:crypto';
import { startJsonApi } from './json-api.js';

const error = (status, code) => [status, { object: 'error', status, code, message: code }];

/** The pages, search and comments of Notion's API, after the OpenAPI file that its MCP server ships. */
export async function startNotion() {
  /** `failNext`: the status with which the next write is answered. */
  const notion = { pages: new Map(), comments: [], failNext: undefined };
  const api = await startJsonApi((route, body) => {
    if (route === 'POST /v1/search') return [200, { object: 'list', results: [...notion.pages.values()] }];
    const { failNext } = notion;
    if (failNext && !route.startsWith('GET')) {
      notion.failNext = undefined;
      return error(failNext, failNext === 429 ? 'rate_limited' : 'internal_server_error');
    }
    if (route === 'POST /v1/comments')
      return [200, { object: 'comment', id: String(notion.comments.push(body)) }];
    if (route === 'POST /v1/pages') {
      const id = randomUUID();
      const page = {
        object: 'page',
        id,
        url: `https://www.notion.so/Plan-${id}`,
        in_trash: false,
        markdown: '',
      };
      notion.pages.set(id, page);
      return [200, page];
    }
    const [, method, id, markdown] = /^(\w+) \/v1\/pages\/([^/]+)(\/markdown)?$/.exec(route) ?? [];
    const page = notion.pages.get(id);
    if (!page) return error(404, 'object_not_found');
    if (method === 'PATCH' && !markdown) Object.assign(page, body);
    if (method === 'PATCH' && markdown)
      page.markdown = body.replace_content?.new_str ?? page.markdown + body.insert_content.content;
    return [200, markdown ? { object: 'page_markdown', id, markdown: page.markdown } : page];
  });
  return Object.assign(notion, api);
}
