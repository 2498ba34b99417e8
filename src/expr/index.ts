export { type Scope, unknownName } from './compile.js';
export {
  checkExpression,
  evaluate,
  evaluateText,
  holds,
  type Outcome,
  readsOf,
  type SourceProblem,
  surelyHolds,
} from './expression.js';
export { compileGlob, isLiteralGlob } from './glob.js';
export { Allowance, fail, payForScan } from './limits.js';
export { type Dialect, loadSqlParsers, mentionsSql, readSql, type Sql } from './sql/sql.js';
export { checkTemplate, expressionsIn, render, renderTexts } from './template.js';
export { isNumeric, truthy } from './values.js';
