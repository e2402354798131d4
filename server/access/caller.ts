import { type Role, role } from '../../client/schemas/access.ts';

export interface Caller {
  /** As audit records show it. */
  name: string;
  role: Role;
}

/** The role with those that it includes. */
export function rolesUpTo(highest: Role): Role[] {
  return role.options.slice(0, role.options.indexOf(highest) + 1);
}
