// Seats a party in a theatre, and holds the seats while it pays.

export const HOLD_MS = 10 * 60 * 1000;

export interface Seat {
  row: number;
  number: number;
  heldUntil?: number;
  sold: boolean;
}

export interface Preference {
  score(run: Seat[]): number;
}

export class NearStage implements Preference {
  score(run: Seat[]): number {
    return -run[0].row;
  }
}

export class NearCentre implements Preference {
  constructor(private readonly width: number) {}

  score(run: Seat[]): number {
    return -Math.abs(middle(run) - (this.width + 1) / 2);
  }
}

const middle = (run: Seat[]): number => (run[0].number + run[run.length - 1].number) / 2;

export function isFree(seat: Seat, now: number): boolean {
  return !seat.sold && (seat.heldUntil ?? 0) <= now;
}

/** Whether taking these seats would leave a single free seat that nobody will buy. */
function strandsASeat(row: Seat[], start: number, size: number, now: number): boolean {
  const free = (at: number) => at >= 0 && at < row.length && isFree(row[at], now);
  return (free(start - 1) && !free(start - 2)) || (free(start + size) && !free(start + size + 1));
}

function freeRuns(row: Seat[], size: number, now: number): Seat[][] {
  const runs: Seat[][] = [];
  for (let start = 0; start + size <= row.length; start++) {
    const run = row.slice(start, start + size);
    if (run.every((seat) => isFree(seat, now)) && !strandsASeat(row, start, size, now)) {
      runs.push(run);
    }
  }
  return runs;
}

export class House {
  constructor(private readonly rows: Seat[][]) {}

  hold(size: number, preference: Preference, now: number): Seat[] {
    const runs = this.rows.flatMap((row) => freeRuns(row, size, now));
    const best = runs.sort((a, b) => preference.score(b) - preference.score(a))[0];
    if (!best) {
      throw new Error(`no ${size} seats together`);
    }
    best.forEach((seat) => (seat.heldUntil = now + HOLD_MS));
    return best;
  }

  sell(seats: Seat[], now: number): void {
    if (seats.some((seat) => seat.sold || isFree(seat, now))) {
      throw new Error("the hold has lapsed");
    }
    seats.forEach((seat) => (seat.sold = true));
  }

  freeCount(now: number): number {
    return this.rows.flat().filter((seat) => isFree(seat, now)).length;
  }
}
