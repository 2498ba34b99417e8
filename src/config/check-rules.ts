import { ExactNumber } from '../core/json.js';
import { checkExpression, checkTemplate, isLiteralGlob, type SourceProblem } from '../expr/index.js';
import { mapLeaves, type Path, type Problem, suggest } from './problem.js';
import type { RiskConfig, ToolConfig } from './rules-schema.js';
import type { Settings } from './schema.js';

const MODES = ['safe', 'review', 'danger'];
const BOUNDS = ['gt', 'gte', 'lt', 'lte'];
const OPERATORS = ['eq', 'ne', 'in', 'contains', ...BOUNDS];

// Where expressions, templates and the names of servers stand, as paths joined with dots.
const EXPRESSION = new RegExp(
  `^(?:${[
    /(policies|tools|budgets|webhooks)\.\d+\.match\.if/,
    /policies\.\d+\.(deny|require_approval_if)/,
    /tools\.\d+\.(reversible|error_if|no_effect_if|diff\.\w+|context\.[^.]+\.value|refuse\.\d+\.if|confirm\.happened|undo\.if)/,
    /budgets\.\d+\.(sum|each)/,
    /risk\.((vars|set_mode_by_score)\..+|rules\.\d+\.(score_expr|when\.if))/,
  ]
    .map(({ source }) => source)
    .join('|')})$`,
);
const CALL =
  /^tools\.\d+\.(instead|(context\.[^.]+|confirm|undo)\.call|undo\.afterwards)\.(?<part>args|server)\b/;
const TEMPLATE = /^tools\.\d+\.(target|effect_key|summary)\b/;
const MATCHED_SERVER = /^(tools|budgets)\.\d+\.match\.server\b/;

/** Checks each expression, template and server name in a config or a pack. With no `servers`, any name passes. */
export function checkTexts(rules: Partial<Settings> | { tools: ToolConfig[] }, servers: string[]): Problem[] {
  const problems: Problem[] = [];
  mapLeaves(rules, (text, path) => {
    if (typeof text !== 'string') return;
    const place = path.map((key) => String(key).replaceAll('.', '_')).join('.');
    const part = CALL.exec(place)?.groups?.part;
    let cause: SourceProblem | undefined;
    // ctrl reads an empty condition as false.
    if (EXPRESSION.test(place) && text.trim()) cause = checkExpression(text);
    if (part === 'args' || TEMPLATE.test(place)) cause = checkTemplate(text);
    if (cause)
      problems.push({
        path,
        message: `${cause.message} (at character ${cause.offset + 1})`,
        level: 'lenient',
      });

    const namesServer = part === 'server' || (MATCHED_SERVER.test(place) && isLiteralGlob(text));
    if (!namesServer || servers.length === 0 || servers.includes(text)) return;
    const message = `unknown server "${text}"${suggest(text, servers)}`;
    problems.push({ path, message, ...(part === undefined && { level: 'warning' }) });
  });
  return problems;
}

function operandProblem(operator: string, operand: unknown): string | undefined {
  if (!OPERATORS.includes(operator)) return `unknown operator "${operator}"${suggest(operator, OPERATORS)}`;
  if (operator === 'contains' && typeof operand !== 'string') return 'expected text';
  if (operator === 'in' && !Array.isArray(operand) && typeof operand !== 'string') return 'expected a list';
  const isNumeric =
    typeof operand === 'number' ||
    operand instanceof ExactNumber ||
    (typeof operand === 'string' && operand.trim() !== '' && !Number.isNaN(Number(operand)));
  return BOUNDS.includes(operator) && !isNumeric ? 'expected a number' : undefined;
}

export function* checkRisk(risk: RiskConfig): Generator<Problem> {
  const modes = Object.keys(risk.modes);
  const missing = MODES.filter((mode) => !modes.includes(mode));
  if (missing.length) yield { path: ['risk', 'modes'], message: `must also hold ${missing.join(' and ')}` };

  const used: [string | undefined, Path][] = [
    ...risk.rules.map((rule, at): [string | undefined, Path] => [
      rule.set_mode,
      ['risk', 'rules', at, 'set_mode'],
    ]),
    ...Object.keys(risk.set_mode_by_score).map((mode): [string, Path] => [
      mode,
      ['risk', 'set_mode_by_score', mode],
    ]),
  ];
  for (const [mode, path] of used) {
    if (mode === undefined || modes.includes(mode)) continue;
    yield { path, message: `"${mode}" is not in risk.modes${suggest(mode, modes)}`, level: 'lenient' };
  }

  for (const [at, { when }] of risk.rules.entries()) {
    for (const [arg, tests] of Object.entries(when.args ?? {})) {
      for (const [operator, operand] of Object.entries(tests)) {
        const message = operandProblem(operator, operand);
        if (message)
          yield { path: ['risk', 'rules', at, 'when', 'args', arg, operator], message, level: 'lenient' };
      }
    }
  }
}
