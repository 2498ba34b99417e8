// A program: `node download-cli.js FOLDER`. The SDK downloads the CLI only as a step of starting a server, and
// cannot be interrupted, so it runs in a process that can be given a time limit.
import { TestWorkflowEnvironment } from '@temporalio/testing';

const environment = await TestWorkflowEnvironment.createLocal({
  server: { executable: { type: 'cached-download', downloadDir: process.argv[2] } },
});
await environment.teardown();
