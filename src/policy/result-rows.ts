import { parse } from 'csv-parse/sync';
import { isObject, tryParseJson } from '../core/json.js';
import { fail } from '../expr/index.js';

const NOT_ROWS = 'the result is neither a JSON list nor CSV';

function listIn(json: unknown): unknown {
  const lists = isObject(json) ? Object.values(json).filter(Array.isArray) : [json];
  return lists.length === 1 && Array.isArray(lists[0]) ? lists[0] : fail(NOT_ROWS);
}

function csvRows(text: string): unknown[] {
  const table = text.replace(/^(#.*\r?\n)*/, '').trim();
  if (table === '') return [];
  try {
    const rows = parse(table, { columns: true });
    // One line of prose would pass for a header, and so for "no such thing".
    return rows.length > 0 ? rows : fail(NOT_ROWS);
  } catch {
    return fail(NOT_ROWS);
  }
}

/** `result.rows`: the records of a listing, which a server may be set to give as JSON or as CSV. */
export function rowsOf(text: string): unknown {
  const json = tryParseJson(text);
  return json === undefined ? csvRows(text) : listIn(json);
}
