/** What a main thread, of this node or of one that relays, has spent for a database. */
export interface DoorBill {
  /** On carrying statements and their results. It is charged at once, and the next statements wait it out. */
  readonly workUs: number;
  /** On what does no work, such as logins and errors. The door holds such clients until it has been paid. */
  readonly overheadUs: number;
  /** On carrying `cpu_debt` refusals. The executor paces those, so that a retry runs as soon as the debt has ended. */
  readonly refusalUs?: number;
  /** CPU that shows on the bill, but is not taken from any allowance. */
  readonly freeUs: number;
  /** Those that waited for too long. */
  readonly refusedLogins?: number;
}
