import { Fault } from '../core/result.js';
import { visibleLine } from '../core/text.js';
import { pathText, type Problem } from './problem.js';
import type { YamlFile } from './yaml-file.js';

const ERRORS_SHOWN_MAX = 20;

/** Throws for all of a file's errors at once, and returns its warnings. */
export function report(source: YamlFile, problems: Problem[]): string[] {
  const isWarning = ({ level }: Problem) =>
    level === 'warning' || (level === 'lenient' && source.dialect === 'ctrl');
  const line = ({ path, message, namesKey }: Problem) => {
    const about = pathText(namesKey ? path.slice(0, -1) : path);
    return visibleLine([source.placeOf(path), about, message].filter(Boolean).join(': '));
  };
  const errors = problems.filter((problem) => !isWarning(problem));
  if (errors.length === 0) return problems.map(line);
  const more = errors.length > ERRORS_SHOWN_MAX ? [`and ${errors.length - ERRORS_SHOWN_MAX} more`] : [];
  throw new Fault('config', [...errors.slice(0, ERRORS_SHOWN_MAX).map(line), ...more].join('\n'));
}
