// `stint bench`: the flags of each scenario in bench/scenarios/, which is loaded only when it is run.
import { type Command, InvalidArgumentError, type Option } from 'commander';
import type { Report } from '../../bench/figures/report.ts';
import { flag, integerBetween } from './flags/values.ts';

interface Scenario {
  readonly name: string;
  readonly description: string;
  readonly flags: readonly Option[];
  /** `never` lets each scenario declare the settings that its flags give it. */
  load(): Promise<{ run(settings: never): Promise<Report> }>;
}

const MOST_THREADS = 1000;
const MOST_SECONDS = 86_400;
const MOST_ROWS = 100_000_000;
const INTERRUPTED_EXIT_CODE = 130;

function count(syntax: string, description: string, most: number, initial: number): Option {
  return flag(syntax, description).argParser(integerBetween(1, most)).default(initial);
}

function counts(syntax: string, description: string, most: number, initial: readonly number[]): Option {
  return flag(syntax, `${description}, separated by commas`)
    .argParser((text) => text.split(',').map(integerBetween(1, most)))
    .default(initial, initial.join(','));
}

function url(syntax: string, description: string, protocols: readonly string[]): Option {
  return flag(syntax, description).argParser((text) => {
    if (URL.canParse(text) && protocols.includes(new URL(text).protocol)) return text;
    throw new InvalidArgumentError(`Write a URL that starts with ${protocols[0]}//.`);
  });
}

const WIRE = ['postgres:', 'postgresql:'];
const target = [
  url('--url <url>', "an administrator's URL of a running server, instead of a Stint started for the run", WIRE),
  url('--http-url <url>', "that server's HTTP API", ['http:']),
  flag('--pid <pid>', "that server's process, for its CPU and memory").argParser(integerBetween(1, 2 ** 31)),
];
const peer = url('--postgres-url <url>', 'a running PostgreSQL, instead of one started with initdb', WIRE);
const driverAmong = (...names: string[]): Option =>
  flag('--driver <name>', 'load generator').choices(names).default('builtin');
const driver = driverAmong('builtin', 'sysbench');
const timing = [
  count('--rows <count>', 'rows in the table', MOST_ROWS, 100_000),
  count('--warmup <seconds>', 'unmeasured time before each run', MOST_SECONDS, 5),
  count('--seconds <seconds>', 'measured time of each run', MOST_SECONDS, 10),
];
const workload = [
  flag('--workload <name>', 'transactions')
    .choices(['point-select', 'read-only', 'read-write', 'write-only'])
    .default('read-write'),
  flag('--door <name>', 'protocol').choices(['wire', 'http']).default('wire'),
  driver,
  ...timing,
];
const threads = (initial: number): Option => count('--threads <count>', 'clients', MOST_THREADS, initial);
const seconds = (initial: number): Option =>
  count('--seconds <seconds>', 'measured time of each run', MOST_SECONDS, initial);
const rounds = (initial: number): Option => count('--rounds <count>', 'repetitions', 10_000, initial);

const SCENARIOS: readonly Scenario[] = [
  {
    name: 'run',
    description: 'throughput, latency and CPU of one workload (the default)',
    flags: [...target, ...workload, counts('--threads <counts>', 'clients', MOST_THREADS, [16])],
    load: () => import('../../bench/scenarios/run.ts'),
  },
  {
    name: 'rate',
    description: 'whether a database gets its cpu_rate, however many clients it has',
    flags: [
      ...target,
      ...workload,
      counts('--threads <counts>', 'clients', MOST_THREADS, [1, 16, 256]),
      counts('--rates <rates>', 'values of cpu_rate', 1e9, [100_000, 500_000]),
      count('--nodes <count>', 'a primary and its replicas; more than 1 needs etcd', 9, 1).conflicts('url'),
    ],
    load: () => import('../../bench/scenarios/rate.ts'),
  },
  {
    name: 'debt',
    description: 'what an endless statement and a flood get from a cpu_rate',
    flags: [...target, count('--rate <rate>', 'cpu_rate', 1e9, 100_000), seconds(10), threads(200)],
    load: () => import('../../bench/scenarios/debt.ts'),
  },
  {
    name: 'clients',
    description: 'the CPU that the nodes spend on a capped database whose clients retry, reconnect or flood',
    flags: [
      count('--rate <rate>', 'cpu_rate', 1e9, 10_000),
      counts('--threads <counts>', 'clients', MOST_THREADS, [16]),
      flag('--only <names>', 'the loops whose names start with one of these, separated by commas'),
      flag('--paths <names>', 'ways to the database; a relay needs etcd').default('alone,alone-tls,relay,relay-tls'),
      count('--warmup <seconds>', 'unmeasured time before each run', MOST_SECONDS, 2),
      seconds(5),
    ],
    load: () => import('../../bench/scenarios/clients.ts'),
  },
  {
    name: 'borrow',
    description: 'what cpu_borrow gets on an idle executor, and beside a busy database',
    flags: [
      count('--rate <rate>', 'cpu_rate', 1e9, 100_000),
      flag('--relay', 'connect through a second node, which needs etcd'),
      threads(8),
      seconds(8),
    ],
    load: () => import('../../bench/scenarios/borrow.ts'),
  },
  {
    name: 'weights',
    description: 'how two saturating databases split one executor, with 1 connection against many',
    flags: [threads(200), count('--warmup <seconds>', 'unmeasured time before each run', MOST_SECONDS, 2), seconds(8)],
    load: () => import('../../bench/scenarios/weights.ts'),
  },
  {
    name: 'density',
    description: 'the start, idle cost and first queries of a node with thousands of databases',
    flags: [
      count('--databases <count>', 'on the node', 1e6, 10_000),
      count('--active <count>', 'databases at work at once', 5000, 1000),
      seconds(5),
    ],
    load: () => import('../../bench/scenarios/density.ts'),
  },
  {
    name: 'compare',
    description: 'one workload against Stint and PostgreSQL in turn',
    flags: [
      ...target,
      peer,
      ...workload.filter((option) => option !== driver),
      driverAmong('builtin', 'sysbench', 'pgbench'),
      flag('--unprepared', 'have sysbench or pgbench send plain text instead of prepared statements'),
      counts('--threads <counts>', 'clients', MOST_THREADS, [16]),
      rounds(3),
    ],
    load: () => import('../../bench/scenarios/compare.ts'),
  },
  {
    name: 'spread',
    description: 'one workload spread over many small databases, against PostgreSQL',
    flags: [
      ...target,
      peer,
      ...workload.filter((option) => !timing.includes(option)),
      count('--databases <count>', 'databases at work at once', MOST_THREADS, 200),
      count('--threads <count>', 'clients of each database', MOST_THREADS, 1),
      count('--rows <count>', "rows in each database's table", MOST_ROWS, 1000),
      count('--warmup <seconds>', 'unmeasured time before each run', MOST_SECONDS, 10),
      seconds(10),
      rounds(3),
    ],
    load: () => import('../../bench/scenarios/spread.ts'),
  },
  {
    name: 'http',
    description: 'a point read over HTTP, against a fastify route that does no work',
    flags: [
      ...target,
      count('--rows <count>', 'rows in the table', MOST_ROWS, 100_000),
      threads(64),
      seconds(4),
      rounds(3),
    ],
    load: () => import('../../bench/scenarios/http.ts'),
  },
  {
    name: 'copy',
    description: 'COPY into a table and out again, against PostgreSQL',
    flags: [...target, peer, count('--rows <count>', 'rows in the file', 1_000_000, 500_000), rounds(3)],
    load: () => import('../../bench/scenarios/copy.ts'),
  },
  {
    name: 'scan',
    description: 'an aggregate and a hash join over large tables, against PostgreSQL',
    flags: [
      ...target,
      peer,
      count('--rows <count>', 'rows in the larger table', MOST_ROWS, 1_000_000),
      counts('--scales <factors>', 'multiples of those rows', 1000, [1, 10]),
      rounds(5),
    ],
    load: () => import('../../bench/scenarios/scan.ts'),
  },
  {
    name: 'kill',
    description: 'how quickly KILL QUERY ends a statement in each state',
    flags: [...target, rounds(20)],
    load: () => import('../../bench/scenarios/kill.ts'),
  },
  {
    name: 'parts',
    description: 'what a replica adds to a large read, and how soon a KILL through a third node ends both parts',
    flags: [
      count('--rows <count>', 'rows in the scanned table', MOST_ROWS, 300_000),
      count('--rate <rate>', 'cpu_rate during the scans', 1e9, 300_000),
      rounds(20),
    ],
    load: () => import('../../bench/scenarios/parts.ts'),
  },
  {
    name: 'neighbour',
    description: "a database's latency beside cross joins and a bulk loader, against PostgreSQL",
    flags: [
      peer,
      count('--joins <count>', 'cross joins at once', MOST_THREADS, 32),
      count('--seconds <seconds>', 'measured time of each trial', MOST_SECONDS, 5),
    ],
    load: () => import('../../bench/scenarios/neighbour.ts'),
  },
  {
    name: 'routines',
    description: 'the CPU of PL/pgSQL against PostgreSQL, and how an endless trigger is held to its rate and killed',
    flags: [
      flag('--only <names>', 'the trials whose names start with one of these, separated by commas'),
      count('--seconds <seconds>', 'measured time of each trial', MOST_SECONDS, 5),
    ],
    load: () => import('../../bench/scenarios/routines.ts'),
  },
  {
    name: 'search',
    description: 'selective searches of jsonb, arrays, text and ranges through their indexes, against PostgreSQL',
    flags: [
      flag('--only <names>', 'the searches whose names start with one of these, separated by commas'),
      count('--rows <count>', 'rows in the table', 10_000_000, 200_000),
      count('--seconds <seconds>', 'measured time of each search', MOST_SECONDS, 3),
    ],
    load: () => import('../../bench/scenarios/search.ts'),
  },
  {
    name: 'mixed',
    description: 'a database at a thousandth of a CPU, beside one whose scans may use one and a half',
    flags: [
      ...target,
      count('--rows <count>', 'rows in the scanned table', MOST_ROWS, 500_000),
      count('--threads <count>', 'clients that scan', MOST_THREADS, 2),
      seconds(30),
    ],
    load: () => import('../../bench/scenarios/mixed.ts'),
  },
  {
    name: 'disk',
    description: "a neighbour's latency beside reads from a slow disk, the speed of cold scans, and io_rate",
    flags: [
      flag('--only <names>', 'the trials whose names start with one of these, separated by commas'),
      flag('--command <path>', 'the bin/stint.cjs of another build, to run in place of this one'),
      count('--cache-mb <size>', 'page cache of the node; the table is ten times as large', 4096, 8),
      count('--io-rate-mb <rate>', 'io_rate, in MB a second', 4096, 4),
      threads(16),
      seconds(5),
    ],
    load: () => import('../../bench/scenarios/disk.ts'),
  },
  {
    name: 'hostile',
    description: 'the delay and memory that the worst statements and clients cause on one executor',
    flags: [
      flag('--only <names>', 'the cases whose names start with one of these, separated by commas'),
      flag('--alone', 'measure only slices and memory, without the neighbour'),
    ],
    load: () => import('../../bench/scenarios/hostile.ts'),
  },
  {
    name: 'crash',
    description: 'whether kill -9 under load ever loses a commit, leaves part of one or damages a store',
    flags: [threads(8), rounds(20)],
    load: () => import('../../bench/scenarios/crash.ts'),
  },
  {
    name: 'failover',
    description: 'how long writes stop under each fault of a cluster, and when the primary of many databases dies',
    flags: [
      rounds(1),
      threads(8),
      count('--databases <count>', 'on the node that dies', 10_000, 1000),
      flag('--only <half>', 'one half of the scenario').choices(['faults', 'databases']),
    ],
    load: () => import('../../bench/scenarios/failover.ts'),
  },
  {
    name: 'history',
    description:
      'whether the three isolation levels show an anomaly while nodes and etcd are killed, frozen and cut off',
    flags: [
      flag('--seed <number>', 'chooses the faults and the transactions')
        .argParser(integerBetween(0, 2 ** 31))
        .default(1),
      seconds(60),
      threads(4),
    ],
    load: () => import('../../bench/scenarios/history.ts'),
  },
  {
    name: 'soak',
    description: 'whether memory and disk stay bounded under writes to a table ten times the cache',
    flags: [count('--cache-mb <size>', 'page cache of the node', 1024, 8), threads(16), seconds(50)],
    load: () => import('../../bench/scenarios/soak.ts'),
  },
  {
    name: 'churn',
    description: "what a database's files take beside its disk_quota, while its rows are replaced in the worst ways",
    flags: [
      count('--quota-mb <size>', 'disk_quota of the database', 200, 10),
      count('--cache-mb <size>', 'page cache of the node', 1024, 64),
      count('--rounds <count>', 'times that each workload replaces the table', 500, 40),
    ],
    load: () => import('../../bench/scenarios/churn.ts'),
  },
  {
    name: 'lag',
    description: 'the lag and throughput that the throttler holds beside a replica that runs a tenth of the time',
    flags: [threads(8), seconds(20)],
    load: () => import('../../bench/scenarios/lag.ts'),
  },
  {
    name: 'backup',
    description:
      "the memory, speed and neighbour's latency of backing up and restoring a database larger than the cache",
    flags: [
      count('--cache-mb <count>', "the node's page cache", 100_000, 16),
      counts('--scales <factors>', 'sizes of the database, in caches', 1000, [2, 10]),
    ],
    load: () => import('../../bench/scenarios/backup.ts'),
  },
  {
    name: 'archive',
    description: "what an archive in S3 costs, and its requests for many busy databases; needs SeaweedFS's weed",
    flags: [count('--tenants <count>', 'busy databases', 10_000, 1000), threads(16), ...timing, rounds(3)],
    load: () => import('../../bench/scenarios/archive.ts'),
  },
  {
    name: 'branch',
    description: 'the time and disk that a branch takes, stamping tenants from a template, and the cost of history',
    flags: [
      count('--size-mb <count>', 'the size of the database to branch', 100_000, 1024),
      count('--tenants <count>', 'databases to make from a template', 100_000, 1000),
      seconds(15),
    ],
    load: () => import('../../bench/scenarios/branch.ts'),
  },
  {
    name: 'describe',
    description: 'the time to describe one table among many, against PostgreSQL',
    flags: [...target, peer, counts('--tables <counts>', 'in the database', 20_000, [200, 5000]), rounds(100)],
    load: () => import('../../bench/scenarios/describe.ts'),
  },
  {
    name: 'bills',
    description: "how much of the process's CPU the bills of several busy databases cover",
    flags: [...target, ...timing, threads(4)],
    load: () => import('../../bench/scenarios/bills.ts'),
  },
  {
    name: 'statistics',
    description: 'the CPU and memory of the query registry and statement statistics',
    flags: [driver, ...timing, threads(16), count('--statements <count>', 'distinct ones to run', MOST_ROWS, 1e6)],
    load: () => import('../../bench/scenarios/statistics.ts'),
  },
];

async function bench(scenario: Scenario, { json, ...settings }: Record<string, unknown>): Promise<void> {
  // Exiting, unlike dying of the signal, stops the servers that were started and removes their data.
  for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => process.exit(INTERRUPTED_EXIT_CODE));
  const [{ run }, { formatJson, formatTable }] = await Promise.all([
    scenario.load(),
    import('../../bench/figures/report.ts'),
  ]);
  const report = await run(settings as never);
  // These URLs may hold passwords.
  const shown = { ...settings, url: undefined, httpUrl: undefined, postgresUrl: undefined };
  process.stdout.write(json ? formatJson(scenario.name, shown, report) : formatTable(report));
}

export function addBenchCommand(program: Command): void {
  const parent = program.command('bench').description('measure Stint, alone or against PostgreSQL');
  for (const scenario of SCENARIOS) {
    const command = parent
      .command(scenario.name, { isDefault: scenario.name === 'run' })
      .description(scenario.description)
      .action((settings) => bench(scenario, settings));
    for (const option of [...scenario.flags, flag('--json', 'print JSON instead of a table')])
      command.addOption(option);
  }
}
