// What several views ask the server.
import { keepPreviousData, MutationCache, QueryClient, queryOptions, useQuery } from '@tanstack/react-query';
import type { AppId, Role } from '../client/index.ts';
import { client } from './session.ts';

export const queryClient: QueryClient = new QueryClient({
  // A server on this machine answers even while the browser is offline.
  defaultOptions: { queries: { retry: false, networkMode: 'always' }, mutations: { networkMode: 'always' } },
  mutationCache: new MutationCache({ onSettled: () => void queryClient.invalidateQueries() }),
});

export const LIVE_MS = 1000;
export const LIST_MS = 3000;
export const PAGE_SIZE = 25;

/** For a list that the server pages: the page in view stays until the next is there. */
export const pagedList = { refetchInterval: LIST_MS, placeholderData: keepPreviousData };

export const aboutQuery = queryOptions({ queryKey: ['about'], queryFn: client.about, staleTime: LIST_MS });
export const appsQuery = queryOptions({ queryKey: ['apps'], queryFn: () => client.apps.list() });
export const streamsQuery = queryOptions({ queryKey: ['streams'], queryFn: () => client.streams.list() });
export const tasksQuery = queryOptions({
  queryKey: ['tasks'],
  queryFn: async () => (await client.tasks.list()).filter((task) => !task.composedTaskElement),
});
export const appQuery = (app: AppId) =>
  queryOptions({ queryKey: ['app', app], queryFn: () => client.apps.get(app) });
export const streamQuery = (name: string) =>
  queryOptions({ queryKey: ['stream', name], queryFn: () => client.streams.info(name) });
export const taskQuery = (name: string) =>
  queryOptions({ queryKey: ['task', name], queryFn: () => client.tasks.get(name) });

export function useRole(role: Role): boolean {
  return useQuery(aboutQuery).data?.securityInfo.roles.includes(`ROLE_${role.toUpperCase()}`) ?? false;
}
