// What the kernel says a process uses. Everything is null where there is no /proc, or no process to ask about.

import { existsSync, readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { constants, getPriority, setPriority } from 'node:os';
import { join } from 'node:path';

/** /proc counts in hundredths of a second on every Linux. */
const TICK_US = 10_000;

interface Stat {
  readonly pid: number;
  readonly parent: number;
  /** User and system time: its own, and that of the children that it has reaped. */
  readonly ticks: number;
  readonly reapedTicks: number;
}

function isVisible(pid: number | undefined): pid is number {
  return pid !== undefined && existsSync(`/proc/${pid}`);
}

/** The CPU time of a process and all its descendants, living or dead. */
export function cpuUs(pid: number | undefined): number | null {
  if (!isVisible(pid)) return null;
  const priority = getPriority();
  goFirstIfAllowed();
  try {
    for (;;) {
      const reaped = readStat(pid)[0]?.reapedTicks;
      const ticks = familyTicks(pid);
      // A child that ended during the walk is counted neither by itself nor in its parent.
      if (readStat(pid)[0]?.reapedTicks === reaped) return ticks * TICK_US;
    }
  } finally {
    setPriority(priority);
  }
}

/** Taking turns with hundreds of busy processes, a walk through /proc would last for seconds. */
function goFirstIfAllowed(): void {
  try {
    setPriority(constants.priority.PRIORITY_HIGHEST);
  } catch {}
}

function familyTicks(pid: number): number {
  const stats = readdirSync('/proc').flatMap((name) => (/^\d+$/.test(name) ? readStat(Number(name)) : []));
  const family = stats.filter((stat) => stat.pid === pid);
  for (const member of family) family.push(...stats.filter((stat) => stat.parent === member.pid));
  return family.reduce((sum, stat) => sum + stat.ticks, 0);
}

/** None if the process ended after it was listed. */
function readStat(pid: number): Stat[] {
  let text: string;
  try {
    text = readFileSync(`/proc/${pid}/stat`, 'latin1');
  } catch {
    return [];
  }
  // The name before these fields may hold spaces and brackets.
  const fields = text.slice(text.lastIndexOf(')') + 2).split(' ');
  const [user, system, reapedUser, reapedSystem] = fields.slice(11, 15).map(Number);
  const reapedTicks = reapedUser + reapedSystem;
  return [{ pid, parent: Number(fields[1]), ticks: user + system + reapedTicks, reapedTicks }];
}

function statusMb(pid: number | undefined, field: string): number | null {
  if (!isVisible(pid)) return null;
  return Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readFileSync(`/proc/${pid}/status`, 'latin1'))?.[1]) / 1024;
}

export function residentMb(pid: number | undefined): number | null {
  return statusMb(pid, 'VmRSS');
}

/** Resident memory without mapped files, such as level's tables, which the kernel takes back at will. */
export function anonymousMb(pid: number | undefined): number | null {
  return statusMb(pid, 'RssAnon');
}

/** Since the process started, or `resetPeakResident`. */
export function peakResidentMb(pid: number | undefined): number | null {
  return statusMb(pid, 'VmHWM');
}

export function resetPeakResident(pid: number | undefined): void {
  if (isVisible(pid)) writeFileSync(`/proc/${pid}/clear_refs`, '5');
}

/** Level may delete a file between the listing and the question. */
export function folderMb(directory: string): number {
  const files = readdirSync(directory, { recursive: true, withFileTypes: true }).filter((entry) => entry.isFile());
  const sizes = files.map(
    ({ parentPath, name }) => statSync(join(parentPath, name), { throwIfNoEntry: false })?.size ?? 0,
  );
  return sizes.reduce((sum, size) => sum + size, 0) / 2 ** 20;
}
