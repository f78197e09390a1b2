import type { JSX } from 'preact';
import type { Report } from '../data/api.ts';
import type { Polled } from '../data/poll.ts';

export function Problem({ report }: { report: Report | undefined }): JSX.Element | null {
  if (!report) return null;
  return (
    <div class="message problem" role="alert">
      <strong>{report.message}</strong> {report.code && <span class="quiet">({report.code})</span>}
      {report.detail && <div>{report.detail}</div>}
      {report.hint && <div>{report.hint}</div>}
    </div>
  );
}

export function Notices({ reports = [] }: { reports?: readonly Report[] }): JSX.Element {
  return (
    <>
      {reports.map(({ message }) => (
        <div key={message} class="message" role="status">
          {message}
        </div>
      ))}
    </>
  );
}

/** What a reader must know before trusting the figures of a repeated read. */
export function PollMessages({ polled: { answer, answeredAt, error, isStale } }: { polled: Polled }): JSX.Element {
  const age = answeredAt ? `What is shown is from ${answeredAt.toLocaleTimeString('en-GB')}, and is not live.` : '';
  return (
    <>
      {isStale && (age || !error) && (
        <div class="message warning" role="status">
          {!error && 'The node is not answering. '}
          {age}
        </div>
      )}
      <Problem report={error} />
      <Notices reports={answer?.notices} />
    </>
  );
}
