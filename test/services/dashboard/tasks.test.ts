import { join } from 'node:path';
import { expect, test } from 'vitest';
import { scratch } from '../../support/cli.ts';
import { LogWriter } from '../../../workflows/log/writer.ts';
import { startTestServer } from '../../support/server.ts';
import { sh } from '../../support/tasks.ts';
import { step, workspace } from '../../support/workflows.ts';
import { MARKUP, useBrowser, visit } from './visit.ts';

useBrowser();

test('a composed task is drawn, launched, followed and scheduled', async () => {
  const server = await startTestServer();
  const ui = await visit(server, '/tasks');
  const { page, node, dialog } = ui;
  await ui.go('New task');
  await ui.click('Add the shell task');
  await ui.role('textbox', /^command/).fill(`echo '${MARKUP}'`);
  await ui.click('Add the timestamp task');
  await ui.drop('timestamp task', 330, 60);
  await ui.sees('Nothing leads from START');
  await ui.link(node('shell'), node('timestamp-2'));
  await ui.expectText(`shell --command="echo '${MARKUP}'" && <timestamp || timestamp-2: timestamp>`);
  await ui.expectAccessible('task-editor');
  const drawn = await ui.editor.textContent();
  await page.getByLabel('Link from shell to timestamp-2').press('Enter');
  await ui.role('textbox', 'Condition').fill('FAILED');
  await ui.expectText(`shell --command="echo '${MARKUP}'" 'FAILED' -> timestamp-2: timestamp && timestamp`);
  await ui.role('textbox', 'Condition').fill('');
  await ui.expectText(drawn);
  await ui.click('Review and save');
  await ui.role('textbox', /^Name/, dialog).fill('report');
  await ui.confirm('Save');

  await ui.click('Launch');
  await ui.confirm('Launch');
  await expect.poll(() => page.locator('.node').getByText('succeeded').count()).toBe(3);
  expect(await page.locator('.timeline > *').count()).toBe(3);
  await ui.click('shell');
  await ui.sees(MARKUP, page.getByRole('log'));
  await ui.expectAccessible('run');

  await ui.go('Open the task');
  await ui.sees('report #1');
  await ui.expectAccessible('task');
  await ui.click('Schedule');
  await ui.role('textbox', /^Name/, dialog).fill('yearly');
  await dialog.getByLabel('Cron expression').fill('30 2 1 7 *');
  await ui.confirm('Create');
  await ui.sees(/Jul 1, \d{4}/);
  await ui.expectAccessible('schedules');
  await ui.click('Pause');
  await expect.poll(() => server.client.schedules.get('yearly')).toMatchObject({ paused: true });
  await ui.go('Tasks');
  await ui.sees('succeeded');
  await ui.expectAccessible('tasks');
  await ui.go('report');
  await ui.click('Destroy');
  await ui.confirm('Destroy');
  await ui.sees('No tasks yet');
  expect(await server.client.schedules.list()).toEqual([]);
});

test('a run is stopped and restarted', async () => {
  const server = await startTestServer();
  const flag = join(scratch({}), 'ran');
  const definition = sh('once', `test -e ${flag} || { touch ${flag}; echo waiting; exec sleep 60; }`);
  await server.client.tasks.create({ name: 'slow', definition });
  const { executionId } = await server.client.tasks.launch('slow');
  const ui = await visit(server, `/runs/${executionId}`);
  await ui.sees(/waiting$/, ui.page.getByRole('log'));
  await ui.click('Stop');
  await ui.confirm('Stop');
  await ui.click('Restart');
  await ui.confirm('Restart');
  await ui.sees(`Restarts #${executionId}`);
  await ui.sees('succeeded');
  await ui.go('Runs');
  await ui.sees('stopped', ui.page.getByRole('table'));
  await ui.expectAccessible('runs');
});

test("a workflow's job shows its counts, findings and rejected rows", async () => {
  const { write, logUrl } = workspace({ 'sales.csv': `id,city,note\n1,Porto,a\n2,,${MARKUP}\n` });
  const server = await startTestServer({ workflowLog: logUrl });
  const read =
    'source=csv filePath=sales.csv options column.city.qualityCheckRules=null check target=temp tableName=sales';
  await server.client.tasks.create({
    name: 'load',
    definition: `workflow --file=${write('sales', step('read', read))}`,
  });
  const { executionId } = await server.client.tasks.launch('load');
  const ui = await visit(server, `/runs/${executionId}`);
  await ui.sees('succeeded');
  await ui.go(/^Counts and findings/);
  await ui.sees('null check', ui.role('region', 'Quality findings'));
  await ui.sees(MARKUP);
  const cells = await ui.role('region', 'Steps').getByRole('cell').allTextContents();
  expect(cells.slice(3, 6)).toEqual(['2', '1', '1']);
  // What a job on Spark adds to the log.
  const log = await LogWriter.open(logUrl, 'sales');
  await log.addCluster(1, { address: 'sc://spark:15002', uiUrl: 'http://spark:4040/', session: 'a' });
  await log.changeStep(1, 'read', { note: '3 of 8 tasks are done.' });
  await log.close();
  await ui.sees('3 of 8 tasks are done.');
  expect(await ui.role('link', "Open Spark's UI").getAttribute('href')).toBe('http://spark:4040/');
  await ui.expectAccessible('job');
  await ui.go('Workflows');
  await ui.sees('success', ui.page.getByRole('table'));
  await ui.expectAccessible('workflows');
});
