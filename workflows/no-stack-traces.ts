// Loaded once into the sandbox, where the SDK would take and map a stack trace for every promise of every run.
Error.stackTraceLimit = 0;
