// Times in messages.

/** In a form that SQL and `--as-of` read back. */
export function formatMoment(unixMs: number): string {
  return new Date(unixMs).toISOString().replace('T', ' ');
}
