// Runs golden scripts, in which sessions take turns and each statement says what it must give.
//
//   == a lost update is prevented           starts a scenario, in a new database
//   # why                                   a comment
//   a: SELECT id, name FROM t  -> 1|x; 2|NULL     rows in order, or `no rows`
//   a: DELETE FROM t           -> DELETE 2        the command tag
//   a: SELECT 1 / 0            -> ERROR 22012     with `: division by zero` after it, the message too
//   a: COMMIT                  -> WARNING 25P01   a notice, in the same two forms
//   b: UPDATE t SET n = 1      -> waits for a     it stays waiting until a later line gives its outcome
//   a: COMMIT                  -> b: UPDATE 1
//
// An arrow has two spaces before it, a line may have several, and an indented line carries on the one above.
// A statement with no outcome stated must succeed. A session connects when it is first named.

import type pg from 'pg';
import { expect } from 'vitest';

export interface Scenario {
  readonly name: string;
  readonly steps: readonly Step[];
}

interface Step {
  readonly line: number;
  readonly session: string;
  readonly sql: string;
  readonly expected: readonly string[];
}

export interface Stage {
  connect(): Promise<pg.Client>;
  /** The session that holds the lock which this one is waiting for. */
  blockerOf(sessionId: number): Promise<number | undefined>;
}

const NOTICE = /^(NOTICE|WARNING) /;
const OTHER_SESSION = /^([a-z]): (.*)$/s;
/** Only so that a statement which hangs is named. */
const PATIENCE_MS = 60_000;

export function parseScript(text: string): Scenario[] {
  const scenarios: { name: string; steps: Step[] }[] = [];
  let line = 1;
  for (const entry of text.split(/\n(?! )/)) {
    const [statement, ...expected] = entry.split(/ {2}-> /).map((part) => part.trim());
    const [, session, sql] = OTHER_SESSION.exec(statement) ?? [];
    if (entry.startsWith('== ')) scenarios.push({ name: entry.slice(3), steps: [] });
    else if (session && scenarios.length > 0)
      scenarios[scenarios.length - 1].steps.push({ line, session, sql, expected });
    else if (entry.trim() !== '' && !entry.startsWith('#')) throw new Error(`line ${line} makes no sense: ${entry}`);
    line += entry.split('\n').length;
  }
  return scenarios;
}

class Actor {
  readonly id: number;
  /** Of its last statement; undefined while that runs. */
  outcome: string | undefined = '';
  notices: string[] = [];
  isWaiting = false;
  private tag = '';
  private finished: Promise<void> = Promise.resolve();

  constructor(readonly client: pg.Client) {
    this.id = (client as pg.Client & { processID: number }).processID;
    client.on('notice', ({ severity, code, message }) => this.notices.push(`${severity} ${code}: ${message}`));
    client.connection.on('commandComplete', ({ text }: { text: string }) => {
      this.tag = text;
    });
  }

  send(text: string): void {
    this.outcome = undefined;
    this.notices = [];
    this.tag = 'empty';
    const types = { getTypeParser: () => (value: string) => value } as pg.CustomTypesConfig;
    this.finished = this.client.query({ text, rowMode: 'array', types }).then(
      (results) => {
        const { fields, rows } = [results].flat().at(-1) as pg.QueryArrayResult;
        const listed = rows.map((row) => row.map((value) => value ?? 'NULL').join('|')).join('; ');
        this.outcome = fields.length === 0 ? this.tag : rows.length === 0 ? 'no rows' : listed;
      },
      ({ code, message }: pg.DatabaseError) => {
        this.outcome = `ERROR ${code}: ${message}`;
      },
    );
  }

  async finish(): Promise<string> {
    let timer: NodeJS.Timeout | undefined;
    await Promise.race([this.finished, new Promise((resolve) => (timer = setTimeout(resolve, PATIENCE_MS)))]);
    clearTimeout(timer);
    return this.outcome ?? 'never finished';
  }
}

export async function runScenario({ steps }: Scenario, stage: Stage): Promise<void> {
  const actors = new Map<string, Actor>();
  try {
    for (const step of steps) {
      if (!actors.has(step.session)) actors.set(step.session, new Actor(await stage.connect()));
      await runStep(step, actors, stage);
    }
    expect([...actors].filter(([, actor]) => actor.isWaiting).map(([name]) => `${name} still waits`)).toEqual([]);
  } finally {
    await Promise.all([...actors.values()].map(({ client }) => client.end()));
  }
}

async function runStep(
  { line, session, sql, expected }: Step,
  actors: Map<string, Actor>,
  stage: Stage,
): Promise<void> {
  const place = `line ${line}, ${session}: ${sql}`;
  const actor = actors.get(session) as Actor;
  const check = async (who: Actor, wanted: string | undefined): Promise<void> => {
    who.isWaiting = wanted?.startsWith('waits for ') ?? false;
    const outcome = who.isWaiting ? await waitOf(who, actors, stage) : await who.finish();
    if (wanted === undefined) expect(outcome, place).not.toMatch(/^(ERROR |never finished)/);
    else expect(asPreciseAs(wanted, outcome), `${place} gave ${outcome}`).toBe(wanted);
  };
  expect(actor.isWaiting, `${place} is sent while the session waits`).toBe(false);
  actor.send(sql);
  const notices = expected.filter((item) => NOTICE.test(item));
  const [own, extra] = expected.filter((item) => !NOTICE.test(item) && !OTHER_SESSION.test(item));
  expect(extra, `${place} has two outcomes`).toBeUndefined();
  await check(actor, own);
  if (notices.length > 0)
    expect(
      actor.notices.map((notice, i) => asPreciseAs(notices[i], notice)),
      place,
    ).toEqual(notices);
  for (const [, name, wanted] of expected.map((item) => OTHER_SESSION.exec(item) ?? [])) {
    if (!name) continue;
    expect(actors.get(name)?.isWaiting, `${place} wakes ${name}, which was not waiting`).toBe(true);
    await check(actors.get(name) as Actor, wanted);
  }
  for (const [name, other] of actors) {
    if (other.isWaiting) expect(await waitOf(other, actors, stage), `${name} after ${place}`).toMatch(/^waits for /);
  }
}

/** Asks until the statement is seen waiting for a lock, or has finished. */
async function waitOf(actor: Actor, actors: Map<string, Actor>, stage: Stage): Promise<string> {
  while (actor.outcome === undefined) {
    const blocker = await stage.blockerOf(actor.id);
    if (blocker !== undefined) return `waits for ${[...actors].find(([, other]) => other.id === blocker)?.[0]}`;
  }
  return actor.outcome;
}

/** Drops the message of an error or notice where the script gives only its code. */
function asPreciseAs(wanted: string | undefined, actual: string): string {
  return /^(ERROR|WARNING|NOTICE) \w{5}$/.test(wanted ?? '') ? actual.split(':')[0] : actual;
}
