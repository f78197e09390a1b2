/** The parts of one statement. */
export class PartCounts {
  started = 0;
  /** Those whose rows were used, by where they ran. */
  here = 0;
  executor = 0;
  replica = 0;
  redone = 0;

  /** For EXPLAIN ANALYZE. */
  describe(): string[] {
    const { started, here, executor, replica, redone } = this;
    return started === 0 ? [] : [`Parts: here=${here} executors=${executor} replicas=${replica} redone=${redone}`];
  }
}
