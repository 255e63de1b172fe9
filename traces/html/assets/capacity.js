import { categoryColours, restColour } from "./colours.js";
import { bar, box, card, colour, element, hint, stat, swatch } from "./dom.js";
import { bytes, bytesOf, percent, ratio, spaced } from "./format.js";
import { numberColumn, table } from "./table.js";

/** @typedef {{key: string, name: string, used: number, capacity: number, parts: Figures}} Store */

/** The memories of a chip that hold anything, each at its peak. @type {(memory: RunReport["memory"]) => Store[]} */
function storesOf(memory) {
  const { main_use: use } = memory;
  /** @type {Store[]} */
  const stores = [
    {
      key: "peak_tile_bytes",
      name: "Fullest tile",
      used: memory.peak_tile_bytes,
      capacity: memory.tile_capacity_bytes,
      parts: memory.fullest_tile.bytes,
    },
    {
      key: "peak_shared_bytes",
      name: "Shared memory",
      used: memory.peak_shared_bytes,
      capacity: memory.shared_capacity_bytes,
      parts: { tensors: memory.peak_shared_bytes },
    },
    {
      key: "peak_main_bytes",
      name: "Main memory",
      used: memory.peak_main_bytes,
      capacity: memory.main_capacity_bytes,
      parts: Object.fromEntries(Object.entries(use).map(([key, size]) => [key.replace("_bytes", ""), size])),
    },
  ];
  return stores.filter(({ used }, at) => at === 0 || used > 0);
}

/** @type {(store: Store) => boolean} */
const overflows = ({ used, capacity }) => used > capacity;

/** @type {(memory: RunReport["memory"]) => HTMLElement[]} */
export const memoryStats = (memory) =>
  storesOf(memory).map((store) => {
    const { key, name, used, capacity } = store;
    const node = stat(key, name, bytes(used), `${percent(ratio(used, capacity))} of ${bytes(capacity)}`);
    node.classList.toggle("over", overflows(store));
    return node;
  });

/** @type {(store: Store) => HTMLElement} */
function gauge(store) {
  const { key, name, used, capacity } = store;
  const parts = Object.entries(store.parts).filter(([, size]) => size > 0);
  const tints = parts.map(([part]) => categoryColours[part] ?? (part === "cache" ? colour(4) : restColour));
  const length = Math.max(used, capacity);
  const shares = parts.map(([, size]) => size / length);
  const filled = bar(shares, tints);
  if (overflows(store)) filled.style.setProperty("--capacity", percent(capacity / length));
  const entries = parts.map(([part, size], at) =>
    swatch(tints[at], spaced(part), element("b", "", bytes(size))),
  );
  const node = box(
    overflows(store) ? "split over" : "split",
    box("line", name, element("b", "", `needs ${bytesOf(used, capacity)}`)),
    filled,
    box("legend", ...entries),
  );
  node.dataset.store = key;
  return node;
}

/** How full each memory is, and with what. @type {(main: HTMLElement, report: RunReport) => void} */
export function addCapacity(main, { memory, decisions, pod }) {
  const stores = storesOf(memory);
  const excesses = stores
    .filter(overflows)
    .map(({ name, used, capacity }) => `${name} needs ${bytes(used - capacity)} more than it has.`);
  const title = memory.fits ? "What fills the memory" : "Why it does not fit";
  const subtitle = excesses.join(" ") || (memory.fits ? "Each memory of a chip at its peak." : "");
  card(main, "capacity", title, subtitle, 7).append(
    ...decisions.obstacles.slice(0, 5).map(hint),
    ...stores.sort((one, other) => Number(overflows(other)) - Number(overflows(one))).map(gauge),
  );
  const { stage, tile, step, largest_tensors: largest } = memory.fullest_tile;
  const place = `Tile ${tile}${pod.stages > 1 ? ` of stage ${stage}` : ""}, at step ${step}.`;
  card(main, "largest", "The fullest tile's largest tensors", place, 5).append(
    table(largest, [
      { title: "tensor", value: (row) => row.name },
      numberColumn("bytes on the tile", (row) => row.bytes, bytes),
    ]),
  );
}
