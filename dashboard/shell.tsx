import {
  ActionIcon,
  Group,
  NavLink,
  Text,
  useComputedColorScheme,
  useMantineColorScheme,
} from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import {
  Blocks,
  CalendarClock,
  DatabaseZap,
  History,
  KeyRound,
  Layers,
  ListChecks,
  LogOut,
  Moon,
  ScrollText,
  Sun,
  Waves,
} from 'lucide-react';
import { Link, useLocation } from 'wouter';
import { type About, ResponseError } from '../client/index.ts';
import { SignIn } from './access/sign-in.tsx';
import logo from './logo.svg';
import { needsToken } from './page-settings.ts';
import { aboutQuery, useRole } from './queries.ts';
import { Routes } from './routes.tsx';
import { changeToken } from './session.ts';
import { Loading, Notice } from './ui/states.tsx';

const SECTIONS = [
  ['Streams', Waves],
  ['Tasks', ListChecks],
  ['Runs', History],
  ['Jobs', Layers],
  ['Schedules', CalendarClock],
  ['Workflows', DatabaseZap],
  ['Apps', Blocks],
  ['Audit', ScrollText],
  ['Tokens', KeyRound],
] as const;

function Account({ about }: { about?: About }) {
  const { setColorScheme } = useMantineColorScheme();
  const other = useComputedColorScheme() === 'dark' ? 'light' : 'dark';
  return (
    <Group className="account" gap={4} pl={6}>
      {about && (
        <div className="grow wide-only">
          <Text truncate fw={500}>
            {about.securityInfo.username}
          </Text>
          <Text size="xs" c="dimmed" truncate>
            Version {about.millrace.version}
          </Text>
        </div>
      )}
      <ActionIcon
        variant="subtle"
        color="gray"
        aria-label={`Use the ${other} theme`}
        onClick={() => setColorScheme(other)}
      >
        {other === 'dark' ? <Moon size={16} /> : <Sun size={16} />}
      </ActionIcon>
      {needsToken && (
        <ActionIcon variant="subtle" color="gray" aria-label="Sign out" onClick={() => changeToken()}>
          <LogOut size={16} />
        </ActionIcon>
      )}
    </Group>
  );
}

export function Shell() {
  const about = useQuery(aboutQuery);
  const isAdmin = useRole('admin');
  const [path] = useLocation();
  if (about.error instanceof ResponseError && about.error.status === 401) return <SignIn refused />;
  return (
    <div className="shell">
      <nav aria-label="Main">
        <Group className="brand" gap={10} px={8} pt={6} pb={18}>
          <img src={logo} alt="" width={26} height={26} />
          <Text size="md" fw={650} className="wide-only">
            Millrace
          </Text>
        </Group>
        {SECTIONS.filter(([label]) => isAdmin || label !== 'Tokens').map(([label, Icon]) => {
          const href = `/${label.toLowerCase()}`;
          const active = path.replace(/^\/editor/, '').startsWith(href);
          return (
            <NavLink
              key={label}
              component={Link}
              href={href}
              label={label}
              title={label}
              noWrap
              leftSection={<Icon size={17} />}
              aria-current={active ? 'page' : undefined}
            />
          );
        })}
        <Account about={about.data} />
      </nav>
      <main>
        {about.error && (
          <Notice tone="warn" title="The server does not answer">
            What you see may be out of date. This page reconnects by itself. If the server has stopped, start
            it with <code>millrace server</code>.
          </Notice>
        )}
        {about.data ? <Routes key={path.split('/', 3).join()} /> : !about.error && <Loading />}
      </main>
    </div>
  );
}
