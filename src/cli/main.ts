#!/usr/bin/env node
// The hook runs before every tool call of a coding agent, so it is reached before anything else is loaded.
const [command, client = '', ...rest] = process.argv.slice(2);
const isHook = command === 'hook' && ['claude', 'codex', 'gemini'].includes(client);

if (isHook && !rest.includes('--help') && !rest.includes('-h')) {
  // Should the bundle not load, this status still blocks the tool.
  process.exitCode = 2;
  try {
    process.getBuiltinModule('node:module').createRequire(import.meta.url)('../../hook/countersign.cjs');
  } catch (error) {
    console.error(error);
  }
} else await import('./run.js');
export {};
