import { spaced } from "./format.js";
import { order } from "./table.js";

/** @type {Record<string, string>} */
const estimates = {
  area_mm2: "estimated area",
  energy_joules: "estimated energy",
  watts: "estimated power",
  samples_per_joule: "estimated samples per joule",
};

/** @type {(figure: string) => string} */
export const titled = (name) => estimates[name] ?? spaced(name);

/** One "key=value" for each key of the sweep. @type {(sweep: Sweep, point: SweepPoint) => string[]} */
export const describe = ({ keys }, point) => point.values.map((value, at) => `${keys[at]}=${value}`);

/** The smallest first. @type {(points: SweepPoint[], key: number) => string[]} */
export const valuesOf = (points, key) => [...new Set(points.map((point) => point.values[key]))].sort(order);
