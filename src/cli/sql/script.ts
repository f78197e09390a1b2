// Runs the statements of a file or an argument, up to the first that fails. A file is never held whole.

import { isUtf8 } from 'node:buffer';
import { LIMITS } from '../../base/limits.ts';
import { formatBytes } from '../../governor/quantity.ts';
import type { Origin, Runner } from './runner.ts';
import { Splitter, type Statement } from './splitter.ts';

const LINE_FEED = 0x0a;
const END_OF_COPY = /^\\\.\r?\n$/;
/** pg_dump writes these two, which only switch psql's other commands off and on. */
const HARMLESS_COMMAND = /^\\(un)?restrict \w+\s*$/;
const COPY_MESSAGE_CHARACTERS = 64 * 1024;

/** Each ends with a line feed. Unlike readline, it leaves a carriage return in a value alone. */
class Lines {
  number = 0;
  private readonly chunks: AsyncIterator<Buffer>;
  private rest: Buffer = Buffer.alloc(0);

  constructor(
    input: AsyncIterable<Buffer>,
    private readonly file: string,
  ) {
    this.chunks = input[Symbol.asyncIterator]();
  }

  async next(): Promise<string | undefined> {
    const parts: Buffer[] = [];
    this.number++;
    for (let length = 0; !this.rest.includes(LINE_FEED); ) {
      parts.push(this.rest);
      length += this.rest.length;
      if (length > LIMITS.copyLineBytes) throw this.error(`the line is over ${formatBytes(LIMITS.copyLineBytes)}`);
      const { done, value } = await this.chunks.next().catch(({ message }: Error) => {
        throw new Error(`cannot read ${this.file}: ${message}`);
      });
      if (done && length === 0) return undefined;
      this.rest = done ? Buffer.of(LINE_FEED) : value;
    }
    const end = this.rest.indexOf(LINE_FEED) + 1;
    const line = Buffer.concat([...parts, this.rest.subarray(0, end)]);
    this.rest = this.rest.subarray(end);
    if (!isUtf8(line) || line.includes(0)) throw this.error('this is not UTF-8 text. Save the file as UTF-8.');
    return this.number === 1 ? line.toString().replace(/^\uFEFF/, '') : line.toString();
  }

  /** The rows that follow a COPY FROM STDIN. */
  async *copyData(): AsyncIterable<string> {
    let text = '';
    for (let line = await this.next(); !END_OF_COPY.test(line ?? ''); line = await this.next()) {
      if (line === undefined) throw this.error('the rows of a COPY must end with a line that holds only \\.');
      text += line;
      if (text.length < COPY_MESSAGE_CHARACTERS) continue;
      yield text;
      text = '';
    }
    if (text !== '') yield text;
  }

  error(message: string): Error {
    return new Error(`${this.file}:${this.number}: ${message}`);
  }
}

async function runEach(runner: Runner, statements: readonly Statement[], origin: Origin): Promise<boolean> {
  for (const statement of statements) if (!(await runner.run(statement, origin))) return false;
  return true;
}

export async function runFile(runner: Runner, input: AsyncIterable<Buffer>, file: string): Promise<boolean> {
  const lines = new Lines(input, file);
  const splitter = new Splitter();
  const origin = { file, copyData: () => lines.copyData() };
  for (let line = await lines.next(); line !== undefined; line = await lines.next()) {
    if (!splitter.isOpen && line.trimStart().startsWith('\\')) {
      if (HARMLESS_COMMAND.test(line)) continue;
      throw lines.error("this is one of psql's own commands. Run the file with psql.");
    }
    if (!(await runEach(runner, splitter.add(line, lines.number), origin))) return false;
  }
  return runEach(runner, splitter.finish(), origin);
}

export function runArgument(runner: Runner, text: string): Promise<boolean> {
  const splitter = new Splitter();
  const statements = [...splitter.add(`${text}\n`, 1), ...splitter.finish()];
  if (statements.filter(({ copies }) => copies === 'in').length > 1) {
    throw new Error('only one COPY can read the standard input');
  }
  return runEach(runner, statements, { copyData: () => process.stdin });
}
