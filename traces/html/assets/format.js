/** @type {(value: number) => string} */
export const grouped = (value) => value.toLocaleString("en-US");

/** @type {(share: number) => string} */
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** @type {(part: number, whole: number) => number} */
export const ratio = (part, whole) => (whole === 0 ? 0 : part / whole);

/** @type {(values: number[]) => number} */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** The position of the largest. @type {(values: number[]) => number} */
export const argmax = (values) => values.reduce((best, value, at) => (value > values[best] ? at : best), 0);

/** @type {(value: number) => string} */
const fourDigits = (value) => String(Number(value.toPrecision(4)));

/** "25.6 M", or with the unit "s", "412 µs". @type {(value: number, unit?: string) => string} */
export function scaled(value, unit = "") {
  const prefixes = ["p", "n", "µ", "m", "", "k", "M", "G", "T", "P", "E"];
  const lowest = unit === "" ? 0 : -4;
  const power = value === 0 ? 0 : Math.min(6, Math.max(lowest, Math.floor(Math.log10(Math.abs(value)) / 3)));
  return `${fourDigits(value / 1000 ** power)} ${prefixes[power + 4]}${unit}`.trim();
}

/** @type {(value: number) => string} */
export function bytes(value) {
  const units = ["B", "KiB", "MiB", "GiB", "TiB"];
  const power = Math.min(units.length - 1, Math.floor(Math.log2(Math.max(1, value)) / 10));
  return `${fourDigits(value / 1024 ** power)} ${units[power]}`;
}

/** A key of a report, as words. @type {(key: string) => string} */
export const spaced = (key) => key.replace(/[_.]/g, " ");

/** A figure in the unit that its key implies. @type {(key: string, value: number) => string} */
export function figure(key, value) {
  if (key.endsWith("_bytes")) return bytes(value);
  if (key === "first_token_seconds" || key === "seconds_per_token") return scaled(value, "s");
  if (key === "joules_per_token") return scaled(value, "J");
  if (key === "area_mm2") return `${grouped(Number(value.toFixed(1)))} mm²`;
  if (key === "share_of_peak") return percent(value);
  /** @type {Record<string, string>} */
  const units = { seconds: "s", energy_joules: "J", watts: "W", flops: "FLOP" };
  return scaled(value, units[key]);
}
