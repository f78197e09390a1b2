// The views that are a system view and little more.
import type { JSX } from 'preact';
import type { Api } from '../data/api.ts';
import { count, microseconds, milliseconds, moment, truth } from '../data/format.ts';
import { usePoll } from '../data/poll.ts';
import { figure, LiveTable, text } from '../widgets/table.tsx';

const STATEMENTS_SQL = `SELECT *, executions * cpu_avg_us AS cpu_us FROM sys.query_stats ORDER BY cpu_us DESC LIMIT 50`;

export function Statements({ api }: { api: Api }): JSX.Element {
  const columns = [
    text('Database', 'database'),
    figure('CPU in all', 'cpu_us', microseconds),
    figure('Runs', 'executions', count),
    figure('Failed', 'failures', count),
    figure('Mean', 'time_avg_ms', milliseconds),
    figure('p99', 'time_p99_ms', milliseconds),
    figure('Mean pages read', 'logical_reads_avg', count),
    text('SQL', 'sql', 'code'),
  ];
  const polled = usePoll(api, STATEMENTS_SQL);
  return <LiveTable title="Heaviest statements" polled={polled} columns={columns} empty="Nothing has run lately." />;
}

export function Events({ api }: { api: Api }): JSX.Element {
  const columns = [
    figure('Time', 'occurred_at', moment),
    text('Database', 'database'),
    text('User', 'user_name'),
    text('Reason', 'reason'),
    text('Message', 'message', 'prose'),
  ];
  const polled = usePoll(api, 'SELECT * FROM sys.events ORDER BY occurred_at DESC LIMIT 200');
  return <LiveTable title="Events" polled={polled} columns={columns} empty="Nothing has happened yet." />;
}

const NODE_COLUMNS = [
  text('Node', 'node_id'),
  text('Address', 'address'),
  text('Cell', 'cell'),
  text('Role', 'role'),
  text('State', 'state'),
  figure('Executors', 'executors', count),
  figure('Started', 'started_at', moment),
];

const REPLICAS_SQL = `SELECT * FROM sys.replication WHERE role <> 'primary'
ORDER BY in_sync, lag_ms DESC NULLS LAST, database LIMIT 100`;

const REPLICA_COLUMNS = [
  text('Database', 'database'),
  text('Node', 'node_id'),
  text('Cell', 'cell'),
  text('Role', 'role'),
  figure('In sync', 'in_sync', truth),
  figure('Epoch', 'epoch', count),
  figure('Lag', 'lag_ms', milliseconds),
];

export function Nodes({ api }: { api: Api }): JSX.Element {
  const nodes = usePoll(api, 'SELECT * FROM sys.nodes ORDER BY address');
  const replicas = usePoll(api, REPLICAS_SQL);
  return (
    <>
      <LiveTable title="Nodes" polled={nodes} columns={NODE_COLUMNS} empty="No node answered." />
      <LiveTable title="Replicas by lag" polled={replicas} columns={REPLICA_COLUMNS} empty="There are no replicas." />
    </>
  );
}
