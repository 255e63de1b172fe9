/** @type {(value: number) => string} */
export const grouped = (value) => value.toLocaleString("en-US");

/** @type {(share: number) => string} */
export const percent = (share) => `${(100 * share).toFixed(1)}%`;

/** @type {(part: number, whole: number) => number} */
export const ratio = (part, whole) => (whole === 0 ? 0 : part / whole);

/** @type {(values: number[]) => number} */
export const sum = (values) => values.reduce((total, value) => total + value, 0);

/** @type {(value: number, least: number, most: number) => number} */
export const clamped = (value, least, most) => Math.max(least, Math.min(most, value));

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

/** "16.96 of 16 GiB". @type {(used: number, capacity: number) => string} */
export function bytesOf(used, capacity) {
  const [amount, unit] = bytes(used).split(" ");
  return `${bytes(capacity).endsWith(` ${unit}`) ? amount : bytes(used)} of ${bytes(capacity)}`;
}

/** @type {(count: number, noun: string) => string} */
export const counted = (count, noun) => `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;

/** Keeps the end, where the names of a model's layers differ. @type {(name: string, letters: number) => string} */
export const shortened = (name, letters) => (name.length > letters ? `…${name.slice(1 - letters)}` : name);

/** @type {Figures} */
const decimalPrefixes = { p: -12, n: -9, u: -6, µ: -6, m: -3, k: 3, K: 3, M: 6, G: 9, T: 12, P: 15, E: 18 };
const quantityPattern =
  /^([-+]?[\d,]*\.?\d+(?:e[-+]?\d+)?) ?(?:([KMGTkmgt])i|([pnuµmkKMGTPE]))?([Bb]|bytes|bit|Hz|s|J|W|FLOP|cycles?|mm[²2]|%)?(?:\/s|\/cycle)?$/;

/** The number that "192 KiB", "1.2 TB/s" or "30%" stands for; NaN for other text. @type {(text: string) => number} */
export function quantity(text) {
  const [, digits = "NaN", binary, decimal, unit] = text.trim().match(quantityPattern) ?? [];
  const scale = binary
    ? 1024 ** (1 + "KMGT".indexOf(binary.toUpperCase()))
    : 10 ** (decimalPrefixes[decimal] ?? 0);
  return (Number(digits.replaceAll(",", "")) * scale) / (unit === "%" ? 100 : unit === "bit" ? 8 : 1);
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
