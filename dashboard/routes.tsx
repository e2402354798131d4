// Every view has an address, and loads when it is first opened.
import { Button } from '@mantine/core';
import { Component, lazy, type ReactNode, Suspense } from 'react';
import { Redirect, Route, Switch } from 'wouter';
import { Page } from './ui/page.tsx';
import { Empty, Loading } from './ui/states.tsx';

const StreamList = lazy(() => import('./streams/stream-list.tsx'));
const StreamView = lazy(() => import('./streams/stream-view.tsx'));
const StreamEditor = lazy(() => import('./editor/stream-editor.tsx'));
const TaskEditor = lazy(() => import('./editor/task-editor.tsx'));
const AppList = lazy(() => import('./apps/app-list.tsx'));
const AppView = lazy(() => import('./apps/app-view.tsx'));
const TaskList = lazy(() => import('./tasks/task-list.tsx'));
const TaskView = lazy(() => import('./tasks/task-view.tsx'));
const RunList = lazy(() => import('./tasks/run-list.tsx'));
const RunView = lazy(() => import('./tasks/run-view.tsx'));
const Schedules = lazy(() => import('./tasks/schedules.tsx'));
const JobList = lazy(() => import('./tasks/job-list.tsx'));
const JobView = lazy(() => import('./tasks/job-view.tsx'));
const BatchList = lazy(() => import('./tasks/batch-list.tsx'));
const BatchView = lazy(() => import('./tasks/batch-view.tsx'));
const Audit = lazy(() => import('./access/audit.tsx'));
const Tokens = lazy(() => import('./access/tokens.tsx'));

/** Catches a view that fails to load. Its file is gone after an upgrade, and unreachable while the server is down. */
class Boundary extends Component<{ children: ReactNode }, { error?: unknown }> {
  override state: { error?: unknown } = {};
  static getDerivedStateFromError = (error: unknown) => ({ error });

  override render() {
    const { error } = this.state;
    if (error === undefined) return this.props.children;
    return (
      <Empty
        title="This view could not be shown"
        action={<Button onClick={() => location.reload()}>Reload</Button>}
      >
        {error instanceof Error && error.message} Check that the server runs, and reload.
      </Empty>
    );
  }
}

export function Routes() {
  return (
    <Boundary>
      <Suspense fallback={<Loading />}>
        <Switch>
          <Route path="/">
            <Redirect to="/streams" replace />
          </Route>
          <Route path="/streams">
            <StreamList />
          </Route>
          <Route path="/streams/:name/:tab?">{({ name, tab }) => <StreamView name={name} tab={tab} />}</Route>
          <Route path="/editor/streams/:name?">{({ name }) => <StreamEditor key={name} name={name} />}</Route>
          <Route path="/editor/tasks/:name?">{({ name }) => <TaskEditor key={name} name={name} />}</Route>
          <Route path="/apps">
            <AppList />
          </Route>
          <Route path="/apps/:type/:name">{({ type, name }) => <AppView type={type} name={name} />}</Route>
          <Route path="/tasks">
            <TaskList />
          </Route>
          <Route path="/tasks/:name">{({ name }) => <TaskView name={name} />}</Route>
          <Route path="/runs">
            <RunList />
          </Route>
          <Route path="/runs/:id">{({ id }) => <RunView id={Number(id)} />}</Route>
          <Route path="/jobs">
            <BatchList />
          </Route>
          <Route path="/jobs/:id/:target?">
            {({ id, target }) => <BatchView id={Number(id)} target={target} />}
          </Route>
          <Route path="/schedules">
            <Schedules />
          </Route>
          <Route path="/workflows">
            <JobList />
          </Route>
          <Route path="/workflows/:id">{({ id }) => <JobView id={Number(id)} />}</Route>
          <Route path="/audit">
            <Audit />
          </Route>
          <Route path="/tokens">
            <Tokens />
          </Route>
          <Route>
            <Page title="Not found">
              <Empty title="Nothing is at this address">Choose a view from the menu.</Empty>
            </Page>
          </Route>
        </Switch>
      </Suspense>
    </Boundary>
  );
}
