import { isObject, type JsonObject, parseJson } from '../core/json.js';
import type { ReceiptPredicate } from '../core/receipt.js';
import { LogCheck } from './check-log.js';
import { checkRequest, type ReceiptOnLine } from './check-request.js';
import type { Checkpoint } from './format.js';
import {
  flaw,
  type Flaw,
  type TrustedKeys,
  type Verdict,
  verifyCheckpoint,
  verifyReceipt,
} from './signatures.js';

const LINE_CHARS_MAX = 2 ** 27;
const RECEIPTS_PER_REQUEST_MAX = 1000;

export interface Trust {
  keys: TrustedKeys;
  /** Checkpoints kept outside the ledger, from `verifyCheckpoint`. The export must extend each. */
  earlier?: readonly Checkpoint[];
}

export interface ExportSummary {
  /** `request` says nothing of the rest of the log. */
  scope: 'log' | 'request';
  receipts: number;
  checkpoint: { origin: string; size: number; root: string };
  earlier_checkpoints: number;
  /** For one request: its last receipt here, and whether the action came with it. */
  request?: { id: string; hash: string; action_checked: boolean } & Pick<
    ReceiptPredicate,
    'status' | 'executed'
  >;
}

function parseLine(text: string): JsonObject | undefined {
  try {
    // Only an action holds numbers, and only in it must they be kept exact.
    const value: unknown = text.includes('"action"') ? parseJson(text) : JSON.parse(text);
    return isObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** Checks an export that arrives in pieces, in constant memory. */
export class ExportVerifier {
  private readonly keys: TrustedKeys;
  private readonly earlier: readonly Checkpoint[];
  private readonly log: LogCheck;
  private unfinishedLine = '';
  private line = 0;
  private count = 0;
  private first: ReceiptOnLine | undefined;
  /** Only the last line says that a file is of one request, so receipts are kept while it still could be. */
  private kept: ReceiptOnLine[] = [];
  private strayLine: number | undefined;
  private last: { fields: JsonObject; head: Checkpoint; line: number } | undefined;
  private found: Flaw | undefined;

  constructor({ keys, earlier = [] }: Trust) {
    this.keys = keys;
    this.earlier = earlier;
    this.log = new LogCheck(earlier);
  }

  /** Returns false once the verdict is certain, and the rest need not be read. */
  write(piece: string): boolean {
    const lines = piece.split('\n');
    lines[0] = this.unfinishedLine + lines[0];
    this.unfinishedLine = lines.pop() ?? '';
    for (const text of lines) this.found ??= this.read(text.trim(), ++this.line);
    if (this.unfinishedLine.length > LINE_CHARS_MAX)
      this.found ??= flaw(
        'malformed',
        `The line is longer than ${LINE_CHARS_MAX} characters.`,
        this.line + 1,
      );
    return this.found === undefined;
  }

  end(): Verdict<ExportSummary> {
    this.write('\n');
    const { last, found } = this;
    if (found || !last) {
      const disorder = this.strayLine === undefined ? undefined : this.log.disorder;
      const unsealed = 'The file ends without a checkpoint, so receipts may be missing from its end.';
      return disorder ?? found ?? flaw('missing_checkpoint', unsealed);
    }
    const { head, fields, line } = last;
    const scope = 'proofs' in fields || 'action' in fields ? 'request' : 'log';
    const wrong =
      this.checkOrigins(head, line) ??
      (scope === 'log' ? this.log.finish(head, line) : this.checkOneRequest(last));
    if (wrong) return wrong;

    const summary: ExportSummary = {
      scope,
      receipts: this.count,
      checkpoint: { ...head, root: head.root.toString('base64') },
      earlier_checkpoints: this.earlier.length,
    };
    const latest = this.kept.at(-1);
    if (scope === 'request' && latest) {
      const { request_id: id, status, executed } = latest.predicate;
      summary.request = { id, hash: latest.hash, status, executed, action_checked: fields.action != null };
    }
    return { ok: true, value: summary };
  }

  private read(text: string, line: number): Flaw | undefined {
    if (text === '') return undefined;
    if (this.last) return flaw('malformed', 'Nothing may follow the checkpoint.', line);
    const fields = parseLine(text);
    if (!fields)
      return flaw(
        'malformed',
        'This is not one JSON object. An export is UTF-8, with one on each line.',
        line,
      );

    if (typeof fields.checkpoint === 'string') {
      const head = verifyCheckpoint(fields.checkpoint, this.keys);
      if (!head.ok) return { ...head, line };
      this.last = { fields, head: head.value, line };
      return undefined;
    }
    const receipt = verifyReceipt(fields, this.keys);
    return receipt.ok ? this.add({ ...receipt.value, line }) : { ...receipt, line };
  }

  private add(receipt: ReceiptOnLine): Flaw | undefined {
    const { predicate, line } = receipt;
    const first = (this.first ??= receipt);
    if (predicate.log !== first.predicate.log) {
      const message = `This receipt is from the log ${predicate.log}, but line ${first.line} is from ${first.predicate.log}.`;
      return flaw('foreign', message, line);
    }
    this.count++;
    this.log.add(receipt, line);
    if (predicate.request_id !== first.predicate.request_id || this.count > RECEIPTS_PER_REQUEST_MAX)
      this.strayLine ??= line;
    if (this.strayLine === undefined) this.kept.push(receipt);
    return undefined;
  }

  private checkOrigins({ origin }: Checkpoint, line: number): Flaw | undefined {
    const log = this.first?.predicate.log ?? origin;
    if (log !== origin)
      return flaw(
        'foreign',
        `The checkpoint is of the log ${origin}, but the receipts are from ${log}.`,
        line,
      );
    const other = this.earlier.find((each) => each.origin !== origin);
    return (
      other &&
      flaw('foreign', `The earlier checkpoint is of the log ${other.origin}, but the export is of ${origin}.`)
    );
  }

  private checkOneRequest(last: Parameters<typeof checkRequest>[1]): Flaw | undefined {
    if (this.strayLine === undefined) return checkRequest(this.kept, last, this.earlier);
    return flaw('foreign', 'The export is of one request, but this receipt is of another.', this.strayLine);
  }
}

/** Checks the text of a whole export. For a large file, feed an `ExportVerifier` instead. */
export function verifyExport(text: string, trust: Trust): Verdict<ExportSummary> {
  const verifier = new ExportVerifier(trust);
  verifier.write(text);
  return verifier.end();
}
