/** The units of `sliceOver` for encoding, decoding or hashing this many bytes. */
export function unitsOfBytes(bytes: number): number {
  return 1 + (bytes >> 7);
}
