import { isObject } from '../core/json.js';
import { cached } from './cache.js';
import type { Scope } from './compile.js';
import { attempt, checkExpression, type Outcome, run, type SourceProblem } from './expression.js';
import { fail, type Meter } from './limits.js';
import { isList, textOf } from './values.js';

interface Hole {
  source: string;
  offset: number;
}

// A `}}` inside a quoted string does not close the hole.
const HOLE_BODY = /(?:'(?:\\.|[^'\\])*'|"(?:\\.|[^"\\])*"|[^'"])*?(?=\}\})/sy;

const partsOf = cached(10_000, (template): (string | Hole)[] | SourceProblem => {
  const parts: (string | Hole)[] = [];
  let position = 0;
  for (let open = template.indexOf('{{'); open >= 0; open = template.indexOf('{{', position)) {
    HOLE_BODY.lastIndex = open + 2;
    const source = HOLE_BODY.exec(template)?.[0];
    if (source === undefined) return { message: 'this {{, or a quote in it, is never closed', offset: open };
    if (source === '') return { message: 'there is nothing between {{ and }}', offset: open };
    parts.push(template.slice(position, open), { source, offset: open + 2 });
    position = open + source.length + 4;
  }
  return [...parts, template.slice(position)].filter((part) => part !== '');
});

export function checkTemplate(template: string): SourceProblem | undefined {
  const parts = partsOf(template);
  if (!Array.isArray(parts)) return parts;
  for (const hole of parts.filter((part) => typeof part !== 'string')) {
    const problem = checkExpression(hole.source);
    if (problem) return { message: problem.message, offset: hole.offset + problem.offset };
  }
  return undefined;
}

/** The expressions in a template, or in the strings of nested JSON. */
export function expressionsIn(template: unknown): string[] {
  if (isList(template) || isObject(template)) return Object.values(template).flatMap(expressionsIn);
  const parts = typeof template === 'string' ? partsOf(template) : [];
  return Array.isArray(parts) ? parts.flatMap((part) => (typeof part === 'string' ? [] : part.source)) : [];
}

function fillString(template: string, scope: Scope, meter: Meter): unknown {
  const parts = partsOf(template);
  if (!Array.isArray(parts)) return fail(parts.message);
  const values = parts.map((part) => (typeof part === 'string' ? part : run(part.source, scope, meter)));
  if (values.length === 1) return values[0];
  const texts = values.map((value) => textOf(value, meter));
  meter.build(texts.reduce((chars, text) => chars + text.length, 0));
  return texts.join('');
}

function fill(template: unknown, scope: Scope, meter: Meter): unknown {
  if (typeof template === 'string') return fillString(template, scope, meter);
  if (isList(template)) return template.map((item) => fill(item, scope, meter));
  if (!isObject(template)) return template;
  return Object.fromEntries(
    Object.entries(template).flatMap(([key, item]) => {
      const value = fill(item, scope, meter);
      return value === null && item !== null ? [] : [[key, value]];
    }),
  );
}

/**
 * Fills `{{ }}` in a string or in nested JSON. A string that is one hole keeps its value's type, and a field
 * whose hole gives None is left out. What a hole gives is never read as a template.
 */
export const render = (template: unknown, scope: Scope): Outcome =>
  attempt((meter) => fill(template, scope, meter));

/** Each item of a list, or the one value, as text; None gives nothing. */
export const renderTexts = (template: string | string[], scope: Scope): Outcome<string[]> =>
  attempt((meter) =>
    [fill(template, scope, meter)]
      .flat(2)
      .filter((value) => value !== null)
      .map((value) => textOf(value, meter)),
  );
