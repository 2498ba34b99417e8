# Temporal's dynamic config, for short runs that start eagerly. docs/performance.md gives the reasons.
system.enableEagerWorkflowStart:
  - value: true
system.enableActivityEagerExecution:
  - value: true
history.transferProcessorMaxPollRPS:
  - value: 1000
