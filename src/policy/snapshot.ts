import type { Coverage, JudgeInput } from '../core/judgement.js';
import { renderTexts, type Scope } from '../expr/index.js';
import type { ToolFacts } from './tools.js';

/** Has the snapshot taken that a tool's `snapshot` asks for. Undefined where it asks for none. */
export async function coverageOf(
  { rules: { snapshot }, profile }: ToolFacts,
  { cover, upstream }: JudgeInput,
  scope: Scope,
): Promise<Coverage | undefined> {
  if (!snapshot || profile.kind === 'read' || upstream.given) return undefined;
  // A dry run has no disk, and answers for the usual case.
  if (!cover) return {};
  const [workspace, paths] = [
    renderTexts(snapshot.workspace ?? [], scope),
    renderTexts(snapshot.paths ?? [], scope),
  ];
  if (!workspace.ok || !paths.ok)
    return { problem: 'No snapshot can be taken, since it is not known which files the call changes.' };
  return cover({ workspace: snapshot.workspace && (workspace.value[0] ?? ''), paths: paths.value });
}
