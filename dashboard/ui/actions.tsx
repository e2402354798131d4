// Buttons and dialogs that change something on the server.
import { Button, type ButtonProps, Group, Stack } from '@mantine/core';
import { modals } from '@mantine/modals';
import { notifications } from '@mantine/notifications';
import { useMutation } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import { Problem, remedyOf } from './states.tsx';

/** Text that it resolves to is announced. */
type Action = () => Promise<unknown>;

function announce(outcome: unknown): void {
  if (typeof outcome === 'string') notifications.show({ message: outcome });
}

export function ActionButton({ run, ...button }: ButtonProps & { run: Action }) {
  const { mutate, isPending } = useMutation({
    mutationFn: run,
    onSuccess: announce,
    onError: (error) =>
      notifications.show({ color: 'red', title: error.message, message: remedyOf(error), autoClose: false }),
  });
  return <Button variant="default" {...button} loading={isPending} onClick={() => mutate()} />;
}

export const openDialog = (title: string, children: ReactNode) => void modals.open({ title, children });

interface DialogFormProps {
  submit: string;
  run: Action;
  danger?: boolean;
  disabled?: boolean;
  /** The dialog goes on to show the outcome. */
  staysOpen?: boolean;
  children: ReactNode;
}

/** A dialog's content. A refusal shows in place, and leaves what was typed. */
export function DialogForm({ submit, run, danger, disabled, staysOpen, children }: DialogFormProps) {
  const { mutate, isPending, error } = useMutation({
    mutationFn: run,
    onSuccess(outcome) {
      announce(outcome);
      if (!staysOpen) modals.closeAll();
    },
  });
  return (
    <form
      onSubmit={(event) => {
        event.preventDefault();
        mutate();
      }}
    >
      <Stack gap="sm">
        {children}
        <Problem error={error} />
        <Group justify="flex-end" gap="xs" mt="xs">
          <Button variant="default" onClick={() => modals.closeAll()}>
            Cancel
          </Button>
          <Button type="submit" color={danger ? 'red.9' : undefined} loading={isPending} disabled={disabled}>
            {submit}
          </Button>
        </Group>
      </Stack>
    </form>
  );
}

interface ConfirmProps extends ButtonProps {
  children: string;
  question: string;
  consequence: ReactNode;
  run: Action;
}

/** For what cannot be taken back. */
export function ConfirmButton({ question, consequence, run, ...button }: ConfirmProps) {
  const form = (
    <DialogForm danger submit={button.children} run={run}>
      <div>{consequence}</div>
    </DialogForm>
  );
  return <Button variant="default" {...button} onClick={() => openDialog(question, form)} />;
}
