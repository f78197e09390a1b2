// `stint top`.
import { emitKeypressEvents } from 'node:readline';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Command } from 'commander';
import { addConnectionFlags, type ConnectionFlags, connect } from '../client/connection.ts';
import { interruption, using } from '../client/maintenance.ts';
import { flag, integerBetween, nonEmpty } from '../flags/values.ts';

interface TopFlags extends ConnectionFlags {
  readonly database?: string;
  readonly interval: number;
  readonly once?: boolean;
}

/** The terminal's second screen, with no cursor. */
const ENTER = '\x1b[?1049h\x1b[?25l';
const LEAVE = '\x1b[?25h\x1b[?1049l';
/** The first rates come sooner than the interval. */
const FIRST_MS = 500;
const UNBOUNDED = { columns: 200, rows: Number.POSITIVE_INFINITY };

function takeTerminal(): AbortSignal {
  const { stdin, stdout } = process;
  const quit = new AbortController();
  stdout.write(ENTER);
  if (stdin.isTTY) {
    emitKeypressEvents(stdin);
    stdin.setRawMode(true).unref();
    stdin.on('keypress', (_, { name, ctrl }) => (name === 'q' || (ctrl && name === 'c')) && quit.abort());
  }
  interruption().addEventListener('abort', () => quit.abort());
  return quit.signal;
}

async function top(flags: TopFlags): Promise<void> {
  const [{ read }, { frameOf }] = await Promise.all([import('./reading.ts'), import('./frame.ts')]);
  const { stdout } = process;
  await using(connect(flags, 'stint top', flags.database), async (client) => {
    let before = await read(client);
    if (flags.once || !stdout.isTTY) {
      await sleep(flags.interval * 1000);
      stdout.write(`${frameOf(before, await read(client), UNBOUNDED).join('\n')}\n`);
      return;
    }
    const signal = takeTerminal();
    try {
      for (let waitMs = FIRST_MS; await sleep(waitMs, true, { signal }).catch(() => false); ) {
        const now = await read(client);
        const lines = frameOf(before, now, stdout);
        stdout.write(`\x1b[H${lines.map((line) => `\x1b[K${line}`).join('\n')}\x1b[J`);
        [before, waitMs] = [now, flags.interval * 1000];
      }
    } finally {
      stdout.write(LEAVE);
    }
  });
}

export function addTopCommand(program: Command): void {
  const command = program
    .command('top')
    .description('watch the busiest databases and their queries')
    .addOption(
      flag('-d, --database <name>', "where to log in; by default the URL's, or else system").argParser(nonEmpty),
    )
    .addOption(flag('--interval <seconds>', 'time between readings').argParser(integerBetween(1, 3600)).default(1))
    .addOption(flag('--once', 'print one reading and stop, as when the output is not a terminal'));
  addConnectionFlags(command).addHelpText('after', '\nPress q to leave.').action(top);
}
