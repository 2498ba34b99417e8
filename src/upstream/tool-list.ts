import { isObject, type JsonObject, stringifyJson } from '../core/json.js';
import { Fault } from '../core/result.js';
import type { ToolDefinition } from '../core/upstream.js';
import { CODES } from './codes.js';
import type { WireReply } from './wire.js';

const PAGES_MAX = 1000;

const isTool = (tool: unknown): tool is ToolDefinition => isObject(tool) && typeof tool.name === 'string';

/** One connection's tools, read page by page and kept until they may have changed. */
export class ToolList {
  private current?: Promise<ToolDefinition[]>;
  private last: ToolDefinition[] = [];

  constructor(
    private readonly server: string,
    private readonly readPage: (params: JsonObject) => Promise<WireReply>,
  ) {}

  get(): Promise<ToolDefinition[]> {
    if (this.current) return this.current;
    const reading = this.read();
    reading.catch(() => this.current === reading && this.invalidate());
    return (this.current = reading);
  }

  invalidate(): void {
    this.current = undefined;
  }

  private async read(): Promise<ToolDefinition[]> {
    let tools: ToolDefinition[] = [];
    let cursor: unknown;
    for (let page = 0; page < PAGES_MAX; page++) {
      const reply = await this.readPage({ cursor });
      if (reply.kind === 'rpc_error' && reply.error.code === CODES.methodNotFound) return this.keep([]);
      if (reply.kind !== 'result')
        throw this.fault(reply.kind === 'rpc_error' ? `it answered error ${reply.error.code}` : reply.cause);
      if (!Array.isArray(reply.result.tools)) throw this.fault('its answer held no list');
      tools = tools.concat(reply.result.tools.filter(isTool));
      cursor = reply.result.nextCursor;
      if (!cursor) return this.keep(tools);
    }
    throw this.fault(`the list did not end after ${PAGES_MAX} pages`);
  }

  /** An unchanged list keeps its identity, and with it whatever callers have derived from it. */
  private keep(tools: ToolDefinition[]): ToolDefinition[] {
    if (stringifyJson(tools) !== stringifyJson(this.last)) this.last = tools;
    return this.last;
  }

  private fault(cause: string): Fault {
    return new Fault('upstream', `The tools of server "${this.server}" could not be listed: ${cause}.`);
  }
}
