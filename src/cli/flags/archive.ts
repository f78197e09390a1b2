// The flags that name an archive.
import { type Command, InvalidArgumentError } from 'commander';
import type { Archive } from '../../archive/location.ts';
import { flag, nonEmpty } from './values.ts';

export interface ArchiveFlags {
  readonly archive?: string;
  readonly archiveEndpoint?: string;
}

export function addArchiveFlags(command: Command, description: string): void {
  command
    .addOption(flag('--archive <where>', description).argParser(nonEmpty))
    .addOption(flag('--archive-endpoint <url>', "an S3-compatible store other than AWS's").argParser(nonEmpty));
}

export async function archiveOf({ archive, archiveEndpoint }: ArchiveFlags): Promise<Archive | undefined> {
  if (archive !== undefined) return (await import('../../archive/location.ts')).openArchive(archive, archiveEndpoint);
  if (archiveEndpoint !== undefined) throw new Error('--archive-endpoint needs --archive');
  return undefined;
}

/** In Unix ms. A time without a zone is refused, since the command's machine may be in another than the node. */
export function moment(text: string): number {
  const form = /^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d(?::\d\d(?:\.\d+)?)?) ?(?:Z|UTC|([+-]\d\d):?(\d\d)?)$/i;
  const [, day, time, hours = '+00', minutes = '00'] = form.exec(text) ?? [];
  const unixMs = Date.parse(`${day}T${time}${hours}:${minutes}`);
  // Date.parse would carry 30 February over into March.
  if (!Number.isNaN(unixMs) && new Date(day).toISOString().startsWith(day)) return unixMs;
  throw new InvalidArgumentError("Write a time with its zone, such as '2027-01-05 14:02:00Z'.");
}
