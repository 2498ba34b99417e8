// Puts the hook into a client's settings, and takes it out, changing no other byte of the file.
import { chmodSync, existsSync, mkdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join } from 'node:path';
import {
  createScanner,
  findNodeAtLocation,
  getNodeValue,
  type Node,
  type ParseError,
  parseTree,
} from 'jsonc-parser';
import { readText } from '../../config/yaml-file.js';
import type { JsonObject } from '../../core/json.js';
import { Fault } from '../../core/result.js';
import { CLIENT_NAMES, type ClientName, CLIENTS } from '../../hook/clients.js';
import { writeWhole } from '../../receipts/write-whole.js';
import { realPath, workspaceOf } from '../../workspace/snapshots/workspace.js';

const OURS = /countersign(\.cjs)?['"]? hook (claude|codex|gemini)\b/;
const BOM = '\uFEFF';

export function settingsFile(client: ClientName, inProject = false): string {
  const { home, files } = CLIENTS[client];
  const root = workspaceOf(process.cwd());
  return join(inProject ? join(root.ok ? root.value : process.cwd(), `.${client}`) : home(), files[0]);
}

export const installedHooks = (): string[] =>
  [...new Set(CLIENT_NAMES.flatMap((client) => [settingsFile(client), settingsFile(client, true)]))].filter(
    (file) => existsSync(file) && OURS.test(readFileSync(file, 'utf8')),
  );

const endOf = ({ offset, length }: Node) => offset + length;

/** A JSON file with comments. jsonc-parser's own edits would lay out the neighbouring lines anew. */
export class SettingsText {
  private text: string;
  private readonly bom: string;

  constructor(readonly file: string) {
    this.text = existsSync(file) ? readText(file) : '';
    this.bom = existsSync(file) && readFileSync(file, 'utf8').startsWith(BOM) ? BOM : '';
    if (this.text.trim() === '') this.text = '{\n}\n';
    this.find([], 'object');
  }

  find(path: (string | number)[], type?: Node['type']): Node | undefined {
    const errors: ParseError[] = [];
    const tree = parseTree(this.text, errors, { allowTrailingComma: true });
    const refuse = (at: number, cause: string) =>
      new Fault(
        'config',
        `${this.file}:${this.text.slice(0, at).split('\n').length}: ${cause}. Nothing was changed.`,
      );
    if (errors[0] || !tree) throw refuse(errors[0]?.offset ?? 0, 'this is not JSON');
    const node = findNodeAtLocation(tree, path);
    if (node && type && node.type !== type)
      throw refuse(node.offset, `${path.join('.') || 'the file'} should be an ${type}`);
    return node;
  }

  /** Adds an item to the list at `path`, or a key to the object there. */
  private append(path: string[], value: unknown, key?: string): void {
    const holder = this.find(path);
    if (!holder) return;
    const newline = this.text.includes('\r\n') ? '\r\n' : '\n';
    const unit = /^([ \t]+)"/m.exec(this.text)?.[1] ?? '  ';
    const indent = newline + unit.repeat(path.length + 1);
    const added =
      indent + (key ? `"${key}": ` : '') + JSON.stringify(value, null, unit).replaceAll('\n', indent);
    const last = holder.children?.at(-1);
    const at = last ? endOf(last) : holder.offset + 1;
    // A comment on the last item's line stays with that item.
    const [comment = ''] = /^,?[ \t]*\/\/[^\r\n]*/.exec(this.text.slice(at)) ?? [];
    const comma = last && !comment.startsWith(',') ? ',' : '';
    const closing = holder.length === 2 ? newline + unit.repeat(path.length) : '';
    this.text =
      this.text.slice(0, at) + comma + comment + added + closing + this.text.slice(at + comment.length);
  }

  private remove(node: Node): void {
    const member = node.parent?.type === 'property' ? node.parent : node;
    const siblings = member.parent?.children ?? [];
    const before = siblings[siblings.indexOf(member) - 1];
    const commaAfter = (at: number) => {
      const scanner = createScanner(this.text, true);
      scanner.setPosition(at);
      scanner.scan();
      return this.text[scanner.getTokenOffset()] === ',' ? scanner.getTokenOffset() : undefined;
    };
    const comma = commaAfter(endOf(before ?? member));
    const cuts = [
      [this.text.slice(0, member.offset).trimEnd().length, endOf(member)],
      ...(comma === undefined ? [] : [[comma, comma + 1]]),
    ];
    // What follows must not come to lie inside a line comment.
    const isAfterComment = /\/\/[^\n"]*\s*$/.test(
      this.text.slice(before ? endOf(before) : member.parent?.offset, member.offset),
    );
    if (isAfterComment && !/^,?[ \t]*\r?\n/.test(this.text.slice(endOf(member))))
      cuts[0] = [member.offset, endOf(member)];
    for (const [from = 0, to] of cuts.sort(([a = 0], [b = 0]) => b - a))
      this.text = this.text.slice(0, from) + this.text.slice(to);
  }

  add(event: string, hook: JsonObject): void {
    if (!this.find(['hooks'], 'object')) this.append([], {}, 'hooks');
    if (!this.find(['hooks', event], 'array')) this.append(['hooks'], [], event);
    this.append(['hooks', event], { hooks: [hook] });
  }

  /** With each of our hooks go the lists and objects that held nothing else. Says whether there was one. */
  removeOurs(): boolean {
    const below = (node: Node): Node[] => [node, ...(node.children ?? []).flatMap(below)];
    const all = this.find(['hooks']);
    const command =
      all && below(all).find((node) => node.type === 'string' && OURS.test(String(getNodeValue(node))));
    let node = command?.parent?.parent;
    if (!node) return false;
    const holderOf = ({ parent }: Node) => (parent?.type === 'property' ? parent.parent : parent);
    for (let holder = holderOf(node); holder && node !== all; holder = holderOf(node)) {
      const isGroup = holder.type === 'object' && holder.parent?.type === 'array';
      if (!isGroup && holder.children?.length !== 1) break;
      node = holder;
    }
    this.remove(node);
    this.removeOurs();
    return true;
  }

  /** A link to the file, as from a folder of dotfiles, stays a link. */
  async save(): Promise<void> {
    this.find([]);
    const file = realPath(this.file);
    const mode = statSync(file, { throwIfNoEntry: false })?.mode;
    mkdirSync(dirname(file), { recursive: true });
    await writeWhole(file, this.bom + this.text, mode);
    if (mode !== undefined) chmodSync(file, mode);
  }
}
