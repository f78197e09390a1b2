// The numbers of a session's temporary objects, trees and counters. They are told from permanent ones by their
// range, so a number alone says which store it belongs to. Each session counts its own.

export const FIRST_TEMPORARY_ID = 2 ** 29;
export const LAST_TEMPORARY_ID = 2 ** 30 - 1;

/** The top bit is left out: with it set, a tree's number stands for the rows that have moved out of that tree. */
export function isTemporary(id: number): boolean {
  return (id & 0x6000_0000) === FIRST_TEMPORARY_ID;
}
