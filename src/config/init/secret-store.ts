import { ownVariable } from './notation.js';

/** Takes secrets out of texts, and leaves a reference to a variable in the place of each. */
export class SecretStore {
  readonly values = new Map<string, string>();
  readonly notes: string[] = [];

  /** `allText` is every text that will be imported. */
  constructor(
    private readonly allText: string,
    private readonly env: NodeJS.ProcessEnv,
  ) {}

  private keep(value: string, words: string[]): string {
    let variable = ownVariable('secret', ...words);
    for (let copy = 2; this.values.has(variable) || Object.hasOwn(this.env, variable); copy++)
      variable = ownVariable('secret', ...words, String(copy));
    this.values.set(variable, value);
    return `\${${variable}}`;
  }

  /** The default of `${NAME:-secret}` goes under that name, unless another server would then get it too. */
  private keepDefault(reference: string, words: string[]): string {
    const [, variable, fallback] = /^\$\{(\w+):-(.+)\}$/s.exec(reference) ?? [];
    if (variable === undefined || fallback === undefined) return reference;
    const uses = this.allText.match(new RegExp(`\\$(\\{(env:)?)?${variable}\\b(:-[^}]*)?`, 'g'));
    if (new Set(uses).size > 1) {
      this.notes.push(`"${words[0]}" gets its own default for ${variable}, whatever that variable holds.`);
      return this.keep(fallback, words);
    }
    this.values.set(variable, fallback);
    return `\${${variable}}`;
  }

  /** The parts between references move out; the references stay, to be filled in as before. */
  moveOut(text: string, server: string, label: string): string {
    return text
      .split(/((?<!\$)\$\{[^}]*\})/)
      .map((part, at) =>
        at % 2 === 1
          ? this.keepDefault(part, [server, label])
          : part && this.keep(part.replaceAll('$${', '${'), [server, label]),
      )
      .join('');
  }
}
