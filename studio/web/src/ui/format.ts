const whole = new Intl.NumberFormat("en-US", { maximumFractionDigits: 0 });
const short = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: 3 });

export const count = (value: number) => whole.format(value);
export const compact = (value: number) => short.format(value);
export const plural = (value: number, noun: string) => `${count(value)} ${noun}${value === 1 ? "" : "s"}`;

function scaled(value: number, units: [number, string][]): string {
  const [size, unit] = units.findLast(([size]) => value >= size * 0.9995) ?? (units[0] as [number, string]);
  return `${Number((value / size).toPrecision(3))} ${unit}`;
}

export function bytes(value: number): string {
  return scaled(value, [
    [1, "B"],
    [1e3, "kB"],
    [1e6, "MB"],
    [1e9, "GB"],
  ]);
}

export function seconds(value: number): string {
  if (value === 0) return "0";
  return scaled(value, [
    [1e-9, "ns"],
    [1e-6, "µs"],
    [1e-3, "ms"],
    [1, "s"],
    [60, "min"],
    [3600, "h"],
    [86400, "d"],
  ]);
}

/** An RFC 3339 time in UTC, without the letters. */
export const moment = (time: string) => time.replace("T", " ").replace("Z", "");

export function clip(text: string, most: number): string {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

/** `{"user":"alice"}` as `alice`. It works on the text, which keeps the digits of a large `int`. */
export function shortKey(json: string): string {
  const values = [...json.matchAll(/"(?:[^"\\]|\\.)*":("(?:[^"\\]|\\.)*"|[^,{}[\]]+)/g)].map(([, value = ""]) => value);
  return values.map((value) => (/^"[^\\]+"$/.test(value) ? value.slice(1, -1) : value)).join(", ") || json;
}

/** JSON as the language would write it, with spaces at which a line can break. It may have been cut short. */
export function readable(json: string): string {
  return json.replace(/"((?:[^"\\]|\\.)*)"(:?)|,/g, (whole, text: string | undefined, colon: string) => {
    if (text === undefined) return ", ";
    if (/^\d{4}-\d\d-\d\dT[\d:.]+Z$/.test(text)) return moment(text) + (colon && ": ");
    return colon ? `${/^\w+$/.test(text) ? text : `"${text}"`}: ` : whole;
  });
}
