import type { Pack, ToolConfig } from '../config/rules-schema.js';
import { compileGlobs, patternsOf } from './match.js';

/** A catch-all that applies only to some arguments says nothing of what a tool is. */
const classifies = ({ kind, match }: ToolConfig, tool: string): boolean =>
  kind !== undefined &&
  (match.if === undefined ? compileGlobs(match.tool)(tool) : patternsOf(match.tool).includes(tool));

/** Where a server has moved on from what its pack was written for, in sentences. */
export function packGaps(pack: Pack, version: unknown, tools: string[]): string[] {
  const gaps = [];
  const given = typeof version === 'string' ? version : 'unknown';
  if (pack.versions.length > 0 && !compileGlobs(pack.versions)(given)) {
    gaps.push(
      `The pack ${pack.name} was written for version ${pack.versions.join(' or ')} of this server, which says that it is ${given}.`,
    );
  }
  const unknown = tools.filter((tool) => !pack.tools.some((entry) => classifies(entry, tool)));
  if (unknown.length > 0) {
    gaps.push(
      `The pack ${pack.name} does not know ${unknown.join(', ')}. Where the config says nothing of such a tool, the server's annotations are believed.`,
    );
  }
  return gaps;
}
