import { systemClock } from '../../src/governor/clock.ts';
import { createLedger } from '../../src/governor/meter.ts';
import { DoorMeter } from '../../src/server/pacing/meter.ts';
import { type PayerParts, Payers } from '../../src/server/pacing/payers.ts';

/** For a door whose clients never log in. */
export function payersOfStrangers(): Payers {
  const parts = { catalog: { onChange: () => {} } } as unknown as PayerParts;
  return new Payers(new DoorMeter(systemClock, createLedger(1)), parts);
}
