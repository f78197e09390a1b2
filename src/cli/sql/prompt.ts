// The prompt of `stint sql`.

import { on } from 'node:events';
import { createInterface } from 'node:readline';
import { printable } from '../terminal/table.ts';
import type { Runner } from './runner.ts';
import { Splitter } from './splitter.ts';

const HELP = `End a statement with a semicolon. Ctrl-C cancels one, and Ctrl-D or \\q leaves.
To look around: SELECT name FROM sys.databases; SELECT * FROM sys.tables;
`;
const MARKS = { I: '', T: '*', E: '!' };
const NO_COPY = 'COPY FROM STDIN does not work at the prompt. Run: stint sql "COPY ... FROM STDIN" < FILE\n';

export async function prompt(runner: Runner): Promise<void> {
  const terminal = createInterface({ input: process.stdin, output: process.stderr, historySize: 1000 });
  const name = printable(runner.client.database ?? '');
  let splitter = new Splitter();
  let lineNumber = 0;
  let mark = '';
  let isRunning = false;
  let isClosed = false;
  const ask = (): void => {
    if (isClosed) return;
    terminal.setPrompt(`${name}${splitter.isOpen ? '-' : '='}${mark}> `);
    terminal.prompt();
  };
  terminal.on('close', () => {
    isClosed = true;
  });
  terminal.on('SIGINT', () => {
    if (isRunning) return runner.cancel();
    splitter = new Splitter();
    terminal.write(null, { ctrl: true, name: 'e' });
    terminal.write(null, { ctrl: true, name: 'u' });
    ask();
  });
  process.stderr.write(HELP);
  ask();
  try {
    for await (const [line] of on(terminal, 'line', { close: ['close'] })) {
      if (!splitter.isOpen && /^\s*(\\q|quit|exit)\s*;?\s*$/i.test(line)) break;
      if (!splitter.isOpen && /^\s*(\\|help\s*;?\s*$)/i.test(line)) {
        process.stderr.write(`${HELP}For commands such as \\d, connect with psql.\n`);
      } else {
        lineNumber = splitter.isOpen ? lineNumber + 1 : 1;
        isRunning = true;
        for (const statement of splitter.add(`${line}\n`, lineNumber)) {
          if (statement.copies === 'in') process.stderr.write(NO_COPY);
          if (statement.copies === 'in' || !(await runner.run(statement, { copyData: () => process.stdin }))) break;
        }
        mark = MARKS[(await runner.status()) ?? 'I'];
        isRunning = false;
      }
      ask();
    }
  } finally {
    terminal.close();
  }
  if (mark !== '') process.stderr.write('\nThe open transaction was rolled back.\n');
}
