// Finds the tokens and passwords in a command line or a URL.

/** Nothing that a shell acts on, so that a mask cannot cover a command, a substitution or a second argument. */
const VALUE = String.raw`([\w+%][\w+%./=~^!:@-]{3,4000})`;
const NAME = String.raw`[\w-]{0,40}(?:token|secret|passw(?:or)?d|pwd|api[_-]?key|access[_-]?key|private[_-]?key|[_-]pass|[_-]key|signature|credentials?)`;

const PLACES = [
  String.raw`(?<![\w-])${NAME}\\?["']?(?:=|: ?)\\?["']?${VALUE}`,
  String.raw`(?<!\S)--[\w-]{0,40}(?:token|secret|password|api-key|pass) +["']?${VALUE}`,
  String.raw`\b(?:Bearer|Authorization: *(?:Basic|token)) +${VALUE}`,
  String.raw`://[\w.%-]{0,200}:([\w+%.=~^!-]{4,4000})@`,
  String.raw`\bcurl\b[^\n|;]{0,2000}? (?:-u|--user) *["']?[\w.@-]{0,200}:${VALUE}`,
  String.raw`\b(?:mysql\w*|mariadb)\b[^\n|;]{0,2000}? -p["']?${VALUE}`,
  String.raw`\b(?:redis-cli\b[^\n|;]{0,2000}? -a|(?:sshpass|login)\b[^\n|;]{0,2000}? -p) +["']?${VALUE}`,
  String.raw`hooks\.slack\.com/services/\w+/\w+/(\w+)`,
  String.raw`(?<![\w-])((?:gh[pousr]_|github_pat_|glpat-|xox[abprs]-|xapp-|sk-|[sr]k_(?:live|test)_|npm_|pypi-|hf_|cs[a-z]_|AKIA|ASIA|AIza)(?=[\w-]{0,200}\d)[\w-]{16,4000}|eyJ[\w-]{8,4000}\.[\w-]{8,4000}\.[\w-]{8,4000})`,
].map((source) => new RegExp(source, 'gid'));

const TOKENS_MAX = 100;
const looksRandom = (value: string) =>
  /^[\w+/=.-]{16,}$/.test(value) && /\d/.test(value) && !/\.\.|^\w+\/\w+\//.test(value);

/**
 * A value is masked wherever it recurs. So one that could be a word, and that the command also uses in another place or
 * through a variable, is left in sight: `PASSWORD=prod kubectl delete namespace prod` must show what it deletes.
 */
export function findTokens(text: string): string[] {
  const places = new Map<string, Set<number>>();
  for (const match of PLACES.flatMap((place) => [...text.matchAll(place)])) {
    const [value = '', at = 0] = [match[1], match.indices?.[1]?.[0]];
    if (places.size < TOKENS_MAX) places.set(value, (places.get(value) ?? new Set<number>()).add(at));
  }
  const isExpanded = (at: number) => {
    const name = /(\w+)=["']?$/.exec(text.slice(Math.max(0, at - 60), at))?.[1];
    return name !== undefined && (text.includes(`$${name}`) || text.includes(`\${${name}`));
  };
  return [...places]
    .filter(
      ([value, at]) =>
        looksRandom(value) || (text.split(value).length - 1 === at.size && ![...at].some(isExpanded)),
    )
    .map(([value]) => value);
}
