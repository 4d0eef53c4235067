export const OVERHEAT = `# Warns of a sensor that stays hot.
event Reading { time: time, sensor: text, celsius: float }

param limit = 90.0

machine Overheat(reading: Reading) {
  var peak = 0.0

  state Normal {
    on reading if reading.celsius > limit -> Hot { peak = reading.celsius }
  }
  state Hot {
    on reading if reading.celsius <= limit -> done
    on reading { peak = max(peak, reading.celsius) }
    after 5m -> done { emit { ..key, peak } }
  }
}

input readings: Reading

output alarms = readings | by .sensor | Overheat()
`;

/** `boiler` alarms at 09:06, `pump` cools in time, `fan` is never hot, and the last record is wrong. */
export const READINGS = `time,sensor,celsius
2024-05-06T09:00:00Z,fan,20.5
2024-05-06T09:01:00Z,boiler,95.5
2024-05-06T09:02:00Z,pump,91.5
2024-05-06T09:03:00Z,boiler,99.5
2024-05-06T09:04:00Z,pump,70.5
2024-05-06T09:10:00Z,fan,21.5
2024-05-06T09:11:00Z,fan,warm
`;

export const TOTALS = `event Trade { time: time, symbol: text, price: int }

input trades: Trade

output totals = trades | by .symbol | sliding(10s, { count: count() })
`;

/** Trades a millisecond apart. A trade's price is its number, and every third is of `S0`. */
export function trades(count: number): string {
  const start = Date.parse("2024-05-06T09:00:00Z");
  const rows = Array.from({ length: count }, (_, n) => `${start + n},S${n % 3 === 0 ? 0 : n % 50},${n}\n`);
  return `time,symbol,price\n${rows.join("")}`;
}
