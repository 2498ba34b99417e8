import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { z } from 'zod';
import { CONFIG_FILE } from '../../config/default-names.js';
import { report } from '../../config/report.js';
import type { Config } from '../../config/schema.js';
import { validate } from '../../config/validate.js';
import { readYaml } from '../../config/yaml-file.js';
import { lint } from '../../policy/lint.js';
import { dryRunSchema, dryRun } from '../../policy/dry-run.js';
import { configFrom, type ConfigOptions } from '../options/config.js';
import { print } from '../output/print.js';

export type PolicyOptions = ConfigOptions & { json?: boolean; strict?: boolean };

const caseSchema = z.strictObject({
  name: z.string().optional(),
  input: dryRunSchema,
  risk: z.strictObject({ mode: z.string().default('safe'), score: z.number().default(0) }).optional(),
  expect: z.enum(['allow', 'deny', 'pending']),
  policy_id: z.string().nullable().optional(),
  reason: z.string().optional(),
});
const casesSchema = z.strictObject({ tests: z.array(caseSchema).min(1) });

const usesCtrlFiles = (options: PolicyOptions): boolean =>
  options.policy !== undefined || (options.config === undefined && !existsSync(CONFIG_FILE));

export async function lintPolicy(options: PolicyOptions): Promise<void> {
  const config = await configFrom(options);
  const pending = usesCtrlFiles(options) ? config.policies?.filter(({ effect }) => effect === 'pending') : [];
  const warnings = [
    ...lint(config),
    ...(pending ?? []).map(
      ({ id }) => `policy ${id}: effect pending asks a person for every call it matches`,
    ),
  ];
  const fails = options.strict && warnings.length + config.warnings.length > 0;
  const lines = [...warnings.map((warning) => `WARN ${warning}`), fails ? 'FAILED' : 'OK'];
  print(options, { warnings: [...config.warnings, ...warnings] }, lines);
  if (fails) process.exitCode = 1;
}

function readCases(file: string, isCtrl: boolean): z.output<typeof caseSchema>[] {
  const source = readYaml(resolve(file), isCtrl ? 'ctrl' : 'countersign');
  const { value, problems } = validate(casesSchema, source.data, source);
  for (const warning of [...source.warnings, ...report(source, problems)])
    console.error(`warning: ${warning}`);
  const cases = value?.tests ?? [];
  // To ctrl, a case without an environment has the empty one.
  return isCtrl ? cases.map((each) => ({ ...each, input: { env: '', ...each.input } })) : cases;
}

async function runCase(config: Config, wanted: z.output<typeof caseSchema>, index: number) {
  const { call, judgement } = await dryRun(config, wanted.input, wanted.risk);
  const { decision, policyId, reason } = judgement;
  const [mismatch] = [
    decision !== wanted.expect && `got ${decision}, expected ${wanted.expect}`,
    wanted.policy_id !== undefined &&
      policyId !== wanted.policy_id &&
      `got policy ${policyId ?? 'none'}, expected ${wanted.policy_id ?? 'none'}`,
    !(reason ?? '').includes(wanted.reason ?? '') && `got another reason, expected "${wanted.reason}"`,
  ].filter((each) => each !== false);
  const name = wanted.name ?? `test-${index + 1}`;
  const title = `${name}  (${call.server}.${call.tool} env=${call.env})`;
  return {
    data: { name, ok: !mismatch, decision, expect: wanted.expect, policy_id: policyId, reason },
    lines: mismatch
      ? [`✗ ${title} => ${mismatch}`, ...(reason ? [`    ${reason}`] : [])]
      : [`✓ ${title} => ${decision}`],
  };
}

export async function testPolicy(file: string, options: PolicyOptions): Promise<void> {
  const config = await configFrom(options);
  const cases = readCases(file, usesCtrlFiles(options));
  const results = await Promise.all(cases.map((each, index) => runCase(config, each, index)));
  const failed = results.filter(({ data }) => !data.ok).length;
  print(options, { ok: failed === 0, tests: results.map(({ data }) => data) }, [
    ...results.flatMap(({ lines }) => lines),
    failed === 0 ? 'OK' : `${failed} of ${results.length} failed`,
  ]);
  if (failed > 0) process.exitCode = 1;
}
