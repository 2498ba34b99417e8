import type { Rules } from '../engine/parts.js';
import type { Config } from '../config/schema.js';
import { localDisk } from '../engine/local-disk.js';
import { createRulebook } from '../policy/rulebook.js';

export const compileRules = (config: Config): Rules => ({
  config,
  rulebook: createRulebook(config, { disk: localDisk }),
  eligible: {
    rolesOf: (approver) => config.approvers?.find(({ name }) => name === approver)?.roles,
    ownerOf: (agent) => config.agents?.find(({ name }) => name === agent)?.owner,
  },
});
