import { isObject, type JsonObject, stringifyJson } from '../core/json.js';
import { Fault } from '../core/result.js';
import type { ToolDefinition } from '../core/upstream.js';
import { CODES } from './codes.js';
import { Unreachable } from './connector.js';
import { atMost, type WireReply } from './wire.js';

const PAGES_MAX = 1000;
/** How long a caller waits for a list to be read again, when there is an older one to give. */
const REFRESH_WAIT_MS = 2000;

const isTool = (tool: unknown): tool is ToolDefinition => isObject(tool) && typeof tool.name === 'string';

/** One connection's tools, read page by page and kept until they may have changed. */
export class ToolList {
  private current?: Promise<ToolDefinition[]>;
  private refreshing?: Promise<void>;
  private last: ToolDefinition[] = [];
  private readAt = 0;

  constructor(
    private readonly server: string,
    private readonly readPage: (params: JsonObject) => Promise<WireReply>,
    /** The list has changed, and the server did not say so. */
    private readonly onSilentChange: () => void,
  ) {}

  get(): Promise<ToolDefinition[]> {
    if (this.current) return this.current;
    const reading = this.read();
    reading.catch(() => this.current === reading && this.invalidate());
    return (this.current = reading);
  }

  /** Reads an older list again. A server that is busy, or fails to answer, leaves the older one in use. */
  async getRecent(maxAgeMs: number): Promise<ToolDefinition[]> {
    await this.get();
    if (Date.now() - this.readAt > maxAgeMs) {
      this.refreshing ??= this.refresh().finally(() => (this.refreshing = undefined));
      await atMost(REFRESH_WAIT_MS, this.refreshing);
    }
    return this.get();
  }

  invalidate(): void {
    this.current = undefined;
  }

  private async refresh(): Promise<void> {
    const { current, last } = this;
    const tools = await this.read().catch(() => last);
    if (tools === last || this.current !== current) return;
    this.current = Promise.resolve(tools);
    this.onSilentChange();
  }

  private async read(): Promise<ToolDefinition[]> {
    const tools = new Map<string, ToolDefinition>();
    const cursors = new Set<unknown>();
    let cursor: unknown;
    while (cursors.size < PAGES_MAX) {
      const reply = await this.readPage({ cursor });
      // An empty cursor leads to the next page on some servers, and means "no more" on others.
      if (reply.kind === 'rpc_error' && (reply.error.code === CODES.methodNotFound || cursor === ''))
        return this.keep(tools);
      if (reply.kind === 'not_sent' && reply.code === 'sign_in')
        throw new Unreachable(this.server, reply.cause, reply.code);
      if (reply.kind !== 'result')
        throw this.fault(reply.kind === 'rpc_error' ? `it answered error ${reply.error.code}` : reply.cause);
      if (!Array.isArray(reply.result.tools)) throw this.fault('its answer held no list');
      for (const tool of reply.result.tools.filter(isTool))
        if (!tools.has(tool.name)) tools.set(tool.name, tool);
      cursor = reply.result.nextCursor;
      if ((!cursor && cursor !== '') || cursors.has(cursor)) return this.keep(tools);
      cursors.add(cursor);
    }
    throw this.fault(`the list did not end after ${PAGES_MAX} pages`);
  }

  /** An unchanged list keeps its identity, and with it whatever callers have derived from it. */
  private keep(byName: Map<string, ToolDefinition>): ToolDefinition[] {
    const tools = [...byName.values()];
    if (stringifyJson(tools) !== stringifyJson(this.last)) this.last = tools;
    this.readAt = Date.now();
    return this.last;
  }

  private fault(cause: string): Fault {
    return new Fault('upstream', `The tools of server "${this.server}" could not be listed: ${cause}.`);
  }
}
