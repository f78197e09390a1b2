import type { JSX } from 'preact';
import type { Report } from './api.ts';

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
