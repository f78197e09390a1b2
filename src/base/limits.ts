import { SqlError, SqlState } from './errors.ts';

const KB = 1024;
const MB = 1024 * KB;

/** Every fixed limit. Those that an administrator can change are database options instead. */
export const LIMITS = {
  // Statements
  statementBytes: 16 * MB,
  statementTokens: 500_000,
  nestingDepth: 1000,
  parameters: 65_535,
  /** A cache miss longer than this is parsed on the parser's thread. */
  inlineParseBytes: 4 * KB,
  /** One unquoted name or number. */
  wordCharacters: 64 * KB,
  /** Over a request: the operator characters that directly follow each operator character or comment opening. */
  operatorRunCost: 1_000_000,
  /** Longer texts are parsed on a second thread, so that shorter ones never wait for them. */
  quickParseBytes: 64 * KB,
  /** A statement that is longer than this without its literals is planned afresh each time. */
  planKeyCharacters: 16_000,
  /** The plan of a longer text is kept only if it is prepared, and an error further into a request has no position. */
  longTextCharacters: 512 * KB,
  /** A syntax error quotes its token, which may be a whole unterminated string. */
  syntaxErrorCharacters: 1 * KB,
  /** Statistics group statements by this much of their normal form. */
  normalFormCharacters: 2 * KB,

  // Plans
  /** Expression nodes that one statement may bind, apart from the rows of an INSERT. */
  planNodes: 10_000,
  /** Literals and parameters in IN, ARRAY and VALUES lists, which share the allowance of nodes. */
  listItems: 70_000,
  /** Work on binding a statement, or one row of an INSERT, after which no further long literal is read. */
  bindingSteps: 3_500_000,
  relationsPerQuery: 256,
  /** Partition scans in one plan. Wide tables and long conditions make a scan count for more. */
  plannedPartitions: 4096,
  resultColumns: 1664,
  /** Time and results that planning may spend on computing constants; the rest are computed when the plan runs. */
  foldingMs: 10,
  foldedBytes: 1 * MB,

  // Values
  valueBytes: 16 * MB,
  bitStringBits: 2 ** 21,
  /** Digits of a numeric before and after its point. */
  numericWholeDigits: 4000,
  numericScale: 2000,
  /** Digits to which an exponential, logarithm or inexact power is computed. */
  numericWorkingDigits: 1500,
  /** Work of one function call that cannot pause, in steps of about 5 ns. */
  callSteps: 4_000_000,
  /** Work on one row, where no pause is possible, after which no further call on a long value starts. */
  rowSteps: 2_400_000,
  /** The sets that one GROUP BY stands for. */
  groupingSets: 4096,
  /** Of a text, that a collation looks at. Texts that agree so far are ordered by code point. */
  collatedCharacters: 16_384,
  /** Characters of a regular expression, and also its atoms with counted repetitions written out. */
  regexSize: 10_000,
  regexDepth: 100,
  regexLookarounds: 30,
  cachedRegexes: 64,
  /** Words and operators of a tsquery or an ltxtquery. */
  searchQueryNodes: 4000,

  // Dates, JSON and arrays
  arrayElements: 100_000,
  /** Backslash escapes in the text of one array or record. */
  escapesPerValue: 100_000,
  /** Keys and values of jsonb that is compared, sorted or used as a key. A long string counts as several. */
  jsonTokens: 100_000,
  jsonDepth: 1000,
  jsonKeyCharacters: 1 * MB,
  /** It is parsed without a pause. */
  jsonpathCharacters: 32 * KB,
  /** Its steps and operators, one inside another. */
  jsonpathDepth: 500,
  /** The text of a date, time, interval or time zone. */
  datetimeCharacters: 256,
  /** A pattern of to_char, to_date or to_timestamp. */
  datetimePatternCharacters: 4 * KB,

  // Storage
  keyBytes: 2700,
  /** A value with more is found by every search of its inverted index, and then tested. */
  indexedTerms: 50_000,
  /** What would need more narrows nothing down. */
  searchedTerms: 4096,
  rowBytes: 20 * MB,
  /** Replaced pages that a database's snapshots may keep, or twice its size if that is more. */
  retainedPages: 32_768,
  /** A database's reads, and the writes of its temporary files, that are under way at once. */
  transfersInFlight: 4,
  /** Rows in the result of CHECK DATABASE. */
  reportedProblems: 100,
  /** Keys and ranges that a SERIALIZABLE transaction remembers before it remembers whole trees instead. */
  trackedReads: 1024,
  trackedReadBytes: 256 * KB,
  /** Holds even where `max_transaction_size` is 0. */
  transactionBytes: 4096 * MB,
  /** A database's open transactions together may hold this many times `max_transaction_size`. */
  largestTransactions: 4,

  // Schemas
  tableColumns: 1600,
  indexColumns: 32,
  schemaObjects: 50_000,
  /** Definitions as they are stored: one object's, and a whole database's. */
  definitionBytes: 1 * MB,
  schemaBytes: 32 * MB,
  /** The tree of a default, check or index expression, and of a view, which are made and bound without a pause. */
  storedExpressionBytes: 128 * KB,
  viewBytes: 512 * KB,
  indexesPerTable: 128,
  enumLabels: 2048,
  checksPerTable: 512,
  /** A table's own foreign keys, together with those that refer to it. */
  foreignKeysPerTable: 512,
  /** On all levels together. */
  partitionsPerTable: 1024,
  partitionDepth: 16,
  /** Reading, writing and checking a value each recurse through its type. */
  typeDepth: 32,
  /** Over all the list partitions of one table. */
  partitionListValues: 4096,
  copyLineBytes: 32 * MB,
  /** A little more than the longest row. */
  backupBlockBytes: 36 * MB,

  // Operators
  /** One hash table or row buffer, whatever the work memory. */
  collectionBytes: 2048 * MB,
  /** The computed values that one expression holds at once. */
  expressionBytes: 128 * MB,
  /** What one sort may write to its file. */
  spillBytes: 8192 * MB,
  /** Open at once for one database. Each takes one of the node's descriptors. */
  tempFiles: 1024,
  /** Past this many key intervals a scan uses a shorter prefix of its key. */
  keyIntervals: 50_000,

  // Parts
  /** Under way at once for one database, and on one executor for all others. */
  partsPerDatabase: 16,
  helpersPerExecutor: 256,
  /** The plan that a part runs, as text. A larger one runs whole. */
  partPlanCharacters: 64 * KB,
  /** One part's copies of pages, its hashes and sorts, and its rows. What does not fit is read by its owner. */
  partPageBytes: 2 * MB,
  partWorkBytes: 4 * MB,
  partOutputBytes: 1 * MB,
  /** Parts whose pages one executor has on loan. */
  partBuffers: 32,

  // Sessions
  /** Estimated sizes of cached plans: in one database, and over all those of an executor. */
  planCacheBytes: 8 * MB,
  executorPlanCacheBytes: 128 * MB,
  /** Plans kept for statements that differ only in their literals, parameter types or search path. */
  planVariants: 8,
  /** In one session. What they hold also counts as work memory. */
  preparedStatements: 10_000,
  portals: 1000,
  /** For one database: notifications that listeners have yet to read, and the channels of all its sessions. */
  notificationBytes: 64 * MB,
  subscriptions: 20_000,
  nestedStatements: 1000,
  nestedRoutines: 1000,
  routineParameters: 100,
  routineNesting: 200,
  raiseFormatCharacters: 16 * KB,
  raisedCharacters: 1 * MB,
  spreadArguments: 20_000,
  routineOverloads: 200,
  triggersPerRelation: 1000,
  savepoints: 10_000,
  /** All are freed without a pause when their transaction or session ends. */
  advisoryLocks: 1000,
  /** The settings that one session has changed: their number, and their names and values together. */
  changedSettings: 256,
  settingCharacters: 64 * KB,
  /** What ALTER DATABASE has set for one database, or ALTER USER for one user. */
  storedSettingCharacters: 8 * KB,
  searchPathSchemas: 100,

  // Governor and monitor
  /** Longer statements are cut to this in the `sys` views and the statistics. */
  monitoredSqlChars: 2048,
  /** The newest are kept. */
  eventsPerDatabase: 200,
  usageHistoryDays: 7,
  tiers: 500,
  ledgerIntervalMs: 10_000,
  /** On a node. Fewer where descriptors or memory are short. */
  openStores: 1200,
  idleStoreMs: 120_000,
  /** With none of them coming idle for this long, another opens all the same. */
  storeWaitMs: 1000,
  /** Over which the loads of executors are compared. */
  balanceWindowMs: 1000,
  /** How long a database that is to change executor has its new transactions held, for the open ones to end. */
  moveHoldMs: 250,
  /** Before a database is moved again, and before one that could not be is tried again. */
  movedRestMs: 60_000,
  unmovedRestMs: 15_000,
  /** A database stays where it is with more than this in memory tables, or in one session's prepared statements. */
  movedMemoryPages: 8192,
  movedStatementCharacters: 64 * 1024,
  /** Statements in the statistics of one executor, past which a database with more than a few gets no more. */
  statisticsPerExecutor: 30_000,
  /** What one executor contributes to one read of a `sys` view. */
  viewAnswerBytes: 32 * MB,

  // Replication
  /** For a replica that is behind, a primary keeps the log of this many checkpoints: about 32 MB each. */
  keptCheckpoints: 32,
  /** The most log that any other slot may hold in a store. */
  heldLogBytes: 1024 * 1024 * 1024,
  /** How often logs are collected for the archive, and how often a pack that is not full is written. */
  archiveEveryMs: 2000,
  /** Four times this may wait in memory. */
  archivePackBytes: 8 * 1024 * 1024,
  archiveLogJobs: 32,
  archiveBaseJobs: 4,
  /** A database sends a new base once its log since the last is larger than both that base and this. */
  archiveLeastLogBytes: 16 * 1024 * 1024,
  archiveRequestMs: 60_000,
  /** How long a node that stops waits for its archive. */
  archiveFinishMs: 10_000,
  /** The least default `history_quota`. */
  leastHistoryBytes: 256 * 1024 * 1024,
  /** How often a node looks for the history of databases that have been idle for all their retention. */
  historySweepMs: 30 * 60_000,
  /** How long CREATE DATABASE ... TEMPLATE waits for the copy's first replica. */
  branchReplicaMs: 500,
  /** What a primary sends to one copy of a database before it hears that some is stored. */
  replicaWindowBytes: 1 * MB,
  /** A replica with more to apply stores no more for now. */
  unappliedBytes: 64 * MB,
  /** A copy that gets no further for this long is out of sync. */
  replicaSilenceMs: 2000,
  /** How much longer a commit waits for a copy that `min_copies` needs, before its outcome is called unknown. */
  neededCopyMs: 2000,
  /** The least time between two records in etcd of how far one database's log has got. */
  floorIntervalMs: 250,
  /** As `floorIntervalMs`, while a replica has every commit. */
  backedFloorIntervalMs: 30_000,
  /** Such records that one executor makes a second, over all its databases. */
  floorsPerSecond: 10,
  /** The copies of a node that has been gone for this long are replaced. */
  lostNodeMs: 15_000,
  /** Databases that one node repairs at a time. */
  repairsAtOnce: 4,
  /** How long a stopping node spends on handing its primaries over. */
  handOverMs: 10_000,
  /** How long a primary that is handing over lets open transactions go on, while new ones wait. */
  handOverHoldMs: 1000,
  /** How long a database that is being dropped or closed lets its commits wait for replicas. */
  closingCommitMs: 1000,

  // Doors
  loginMs: 10_000,
  loginMessageBytes: 10_000,
  /** Wire connections that have not logged in yet. A new one past this ends the oldest. */
  pendingLogins: 2000,
  /** A wire message or an HTTP body: the longest statement or value, and what frames it. */
  requestBytes: 17 * MB,
  /** What a connection buffers in each direction before it makes the other side wait. */
  connectionBufferBytes: 64 * KB,
  /** One row of a result, as encoded for the client. */
  resultRowBytes: 128 * MB,
  /** Notices in one HTTP response. Later ones are dropped. */
  httpNotices: 1000,
  httpNoticeCharacters: 256 * KB,
  /** The time in which an HTTP request must arrive whole. */
  httpRequestMs: 60_000,
  /** Values in an HTTP body, which the main thread parses without a pause. */
  httpBodyValues: 100_000,
  /** One user's bodies over `connectionBufferBytes` that are arriving or being answered. */
  httpBodyBytesPerUser: 64 * MB,
  httpSessions: 10_000,
  httpConnections: 20_000,
  /** Unanswered on one connection. */
  httpPipelinedRequests: 256,
  /** How long a client may wait for its costs to be paid, and how many may wait for one database, user or address. */
  heldMs: 2 * 60_000,
  heldClients: 2000,
  /**
   * The longest that a TLS handshake is held. It is short, since clients that did nothing wrong may share the address.
   */
  heldHandshakeMs: 2000,
  /** And for what may be a load balancer's check, whose usual timeout is a second. */
  heldProbeMs: 700,
  databaseTokens: 200,
  /** How long HTTP requests wait for one of a full database's connections to end. */
  connectionWaitMs: 10_000,
  /** Microseconds of CPU a second, and saved, for an address's connections that do not wait for their answers. */
  hangUpRate: 4000,
  hangUpBurstUs: 50_000,
  ignoredAttemptsPercent: 75,
  slowedAddresses: 64,
  /** What opening a database's pool of connections may cost without waiting, and how fast that is earned again. */
  poolBurstUs: 500_000,
  poolRate: 2000,
  /** Microseconds of CPU a second, for each allowance of a user or an address, and what each can save. */
  allowanceRate: 10_000,
  userBurstUs: 100_000,
  addressBurstUs: 300_000,
  /** How many allowances a node remembers for users, and again for addresses. */
  allowances: 10_000,
  /** Over all databases and both doors. Administrators may pass it. */
  nodeSessions: 50_000,
  /** Failed logins at once, after which one is allowed each second. */
  failedLoginsPerUser: 10,
  /** Failed logins over all names at one address, after which 50 are allowed each second. */
  failedLoginsPerAddress: 200,
  failedLoginKeys: 10_000,
  passwordBytes: 1024,
  /** Users or databases in one GRANT, REVOKE or DROP USER. */
  namesPerGrant: 100,
  /** Working out a role's rights visits them without a pause. */
  memberships: 20_000,
  membershipsPerRole: 2000,
  grantsPerObject: 2000,
  policiesPerTable: 250,
  httpSessionIdleMs: 5 * 60_000,
  /** Databases in /metrics: those that have used the most CPU. */
  metricsDatabases: 200,

  // Cluster
  /** Nodes that a cluster knows, running or not. Each has a range of session ids. */
  clusterNodes: 1024,
  /** What one statement may write to etcd, which by default takes requests of up to 1.5 MB. */
  catalogChangeBytes: 1500 * 1024,
  /** One message between nodes. The longest request fits, at two bytes a character. */
  linkFrameBytes: 64 * MB,
  /** What may wait to be sent to one service of one node, before further messages are refused. */
  linkBacklogBytes: 256 * MB,
  /** Connections to the cluster port that have not proved the secret yet. A new one past this ends the oldest. */
  pendingLinks: 2000,
  /** How long a new session waits for its database to have a primary. */
  primaryWaitMs: 5000,
  /** How long a primary whose lease has lapsed keeps its sessions waiting. It covers a second election in etcd. */
  leaseGraceMs: 1500,
  /** How long a read of a `sys` view waits for a node that has stopped answering. */
  silentNodeMs: 1500,
  /** And for one that answers, but has not finished. */
  gatherMs: 10_000,
} as const;

export function overLimit(what: string, actual: number, limit: number, hint?: string): SqlError {
  return new SqlError(SqlState.programLimitExceeded, `${what} is ${actual}, over the limit of ${limit}`, { hint });
}
