// Preloaded into a command: prints its peak memory as it ends.
process.on('exit', () => console.error(`peak: ${process.resourceUsage().maxRSS} kB`));
