// Reads a sqllogictest file as the statements and queries that it asks of PostgreSQL.

export interface TestRecord {
  readonly line: number;
  readonly kind: 'statement' | 'query';
  readonly sql: string;
  /** Whether the order of the rows is part of the answer. */
  readonly ordered: boolean;
}

const ENGINE = 'postgresql';

export function readRecords(text: string): TestRecord[] {
  const records: TestRecord[] = [];
  const lines = text.split(/\r?\n/);
  let applies = true;
  for (let at = 0; at < lines.length; at++) {
    const [word, second, third = 'nosort'] = lines[at].trim().toLowerCase().split(/\s+/);
    if (word === '' || word.startsWith('#')) continue;
    if (word === 'skipif' || word === 'onlyif') {
      applies &&= (second === ENGINE) === (word === 'onlyif');
      continue;
    }
    if (word === 'halt' && applies) break;
    if (word === 'statement' || word === 'query') {
      const line = at + 1;
      while (lines[at + 1]?.trim()) at++;
      const [sql] = lines
        .slice(line, at + 1)
        .join('\n')
        .split(/^----\s*$/m);
      if (applies) records.push({ line, kind: word, sql: sql.trim(), ordered: word === 'query' && third === 'nosort' });
    } else if (word !== 'hash-threshold' && word !== 'halt') {
      throw new Error(`line ${at + 1} starts with "${word}", which is not a sqllogictest record`);
    }
    applies = true;
  }
  return records;
}
