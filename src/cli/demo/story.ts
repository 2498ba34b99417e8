import { existsSync, readFileSync, statSync } from 'node:fs';
import type { RequestView } from '../../core/views.js';
import { type Client, createClient } from '../../sdk/index.js';
import { type Agent, connectAgent, writeReport } from './agent.js';
import { type Approver, automaticApprover, personAtTerminal } from './approvers.js';
import { check, quote, say, step } from './narrator.js';
import { proveOffline } from './proof.js';
import { onStage, type Stage } from './stage.js';

interface Participants {
  stage: Stage;
  agent: Agent;
  approver: Approver;
  /** The approver's view, through the REST API. */
  api: Client;
}

type Report = { path: string; content: string };

/** Changes with every write, even of the same text. */
function versionOf(path: string): string | undefined {
  const stats = statSync(path, { bigint: true, throwIfNoEntry: false });
  return stats && `${stats.ino}/${stats.mtimeNs}`;
}

async function readData({ stage, agent }: Participants): Promise<Report> {
  step(1, 'The agent reads the prices');
  const read = await agent.call('read_text_file', { path: stage.pricesFile });
  quote(read.text);
  check(read.status === 'succeeded', 'The read ran at once.');
  return { path: stage.reportFile, content: writeReport(read.text) };
}

async function publish({ agent, approver, api }: Participants, report: Report): Promise<RequestView> {
  step(2, 'It tries to publish a report, and is told:');
  const asked = await agent.call('write_file', report);
  quote(asked.text);
  check(asked.status === 'pending' && !existsSync(report.path), 'The call waits, and nothing is written.');

  step(3, 'A person decides on exactly this:');
  const waiting = await api.get(asked.id);
  quote(`${waiting.tool} ${report.path}\n\n${report.content}`);
  say(`Its run in the Temporal UI: ${waiting.temporal_url}`);
  await approver.decide(waiting);
  const ended = await api.ended(asked.id);

  step(4, 'The agent collects the outcome');
  quote((await agent.call('countersign_status', { id: asked.id })).text);
  if (ended.status === 'rejected') check(!existsSync(report.path), 'It was rejected, so nothing is written.');
  else {
    const isOnDisk = ended.status === 'succeeded' && readFileSync(report.path, 'utf8') === report.content;
    check(isOnDisk, 'It ran, and the file holds what was approved.');
  }
  return ended;
}

async function tryAgain({ agent }: Participants, report: Report, first: RequestView): Promise<void> {
  const before = versionOf(report.path);

  step(5, 'It sends the same call again, as agents do after a timeout');
  const retry = await agent.call('write_file', report);
  quote(retry.text);
  check(
    retry.id === first.id && retry.duplicate && versionOf(report.path) === before,
    'It got the stored answer: nobody was asked, and the file was not touched.',
  );

  step(6, 'It changes one word');
  const changed = await agent.call('write_file', {
    ...report,
    content: report.content.replace('down', 'up'),
  });
  check(
    changed.status === 'pending' && changed.hash !== first.hash && versionOf(report.path) === before,
    'That is another action, so it waits for an approval of its own.',
  );
}

async function tellStory(participants: Participants): Promise<void> {
  const report = await readData(participants);
  const ended = await publish(participants, report);
  await tryAgain(participants, report, ended);

  step(7, 'Anyone can check what happened, offline');
  await proveOffline(participants.stage, participants.api, ended);

  console.log(
    '\nEvery step held. To guard a server of your own: countersign serve -- YOUR_MCP_SERVER_COMMAND',
  );
  say(`The request in the dashboard: ${ended.url}`);
  say(`Its run in the Temporal UI: ${ended.temporal_url}`);
  await participants.approver.linger();
}

export async function runDemo({ auto }: { auto: boolean }): Promise<void> {
  console.log('Starting a gateway, with its own Temporal server, in front of the MCP filesystem server…');
  await onStage(async (stage) => {
    const api = createClient({ url: stage.url, token: stage.approverToken });
    const approver = auto ? automaticApprover(stage) : personAtTerminal(stage, api);
    const agent = await connectAgent(stage.url);
    try {
      await tellStory({ stage, agent, approver, api });
    } finally {
      approver.close();
      await agent.close();
    }
  });
}
