import { Button } from '@mantine/core';
import type { ReactNode } from 'react';
import { useLocation } from 'wouter';
import { useRole } from '../queries.ts';
import { openDialog } from '../ui/actions.tsx';
import { Page } from '../ui/page.tsx';
import type { Draft } from './draft.ts';
import { Workbench, type WorkbenchProps } from './workbench.tsx';

interface EditorPageProps extends Omit<WorkbenchProps, 'text'> {
  /** Of what was opened. Absent for something new. */
  name?: string;
  draft: Draft;
  /** The dialog that saves it, and then goes to a path. */
  review: (onSaved: (path: string) => void) => ReactNode;
}

export function EditorPage({ name, draft, review, ...workbench }: EditorPageProps) {
  const [, navigate] = useLocation();
  const mayDeploy = useRole('deploy');
  const isReady = draft.text.trim() !== '' && !workbench.marks.some(({ severity }) => severity === 'error');
  function onSaved(path: string) {
    draft.forget();
    navigate(path);
  }
  return (
    <Page
      title={name ? `Edit ${name}` : `New ${workbench.language}`}
      actions={
        <>
          <Button variant="default" onClick={() => workbench.onChange(draft.saved)}>
            {name ? 'Revert' : 'Clear'}
          </Button>
          {mayDeploy && (
            <Button disabled={!isReady} onClick={() => openDialog('Review and save', review(onSaved))}>
              Review and save
            </Button>
          )}
        </>
      }
    >
      <Workbench {...workbench} text={draft.text} />
    </Page>
  );
}
