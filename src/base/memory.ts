/** Where work reserves memory before it allocates. Reservations are the only protection the heap has. */
export interface MemoryBudget {
  /** Throws the `work_memory` refusal if the bytes do not fit. */
  reserve(bytes: number): void;
  /** For work that has another way, such as a sort that can spill. */
  tryReserve(bytes: number): boolean;
  release(bytes: number): void;
}
