// Preloaded into a command: prints its peak memory as it ends.
import { readFileSync } from 'node:fs';

// On Linux, `maxRSS` starts at the size of the process that forked this one.
const peakKb = () =>
  process.platform === 'linux'
    ? /VmHWM:\s+(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))[1]
    : process.resourceUsage().maxRSS;

process.on('exit', () => console.error(`peak: ${peakKb()} kB`));
