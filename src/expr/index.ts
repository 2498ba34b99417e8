export type { Scope } from './compile.js';
export { checkExpression, evaluate, holds, type Outcome, readsOf, type SourceProblem } from './expression.js';
export { compileGlob } from './glob.js';
export { checkTemplate, expressionsIn, render, renderTexts } from './template.js';
