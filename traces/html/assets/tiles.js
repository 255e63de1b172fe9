import { clear } from "./charts.js";
import { heat, themed } from "./colours.js";
import { box, card, element, menu, onKeys, swatch } from "./dom.js";
import { argmax, bytes, percent, ratio } from "./format.js";
import { seriesOf, stackedBytes } from "./stack.js";

/**
 * A square for each tile. Returns the function that paints it, with one tile ringed.
 * @type {(parent: HTMLElement, count: number, choose: (tile: number) => void) => (tint: (tile: number) => string, ringed: number) => void}
 */
function tileGrid(parent, count, choose) {
  const columns = Math.max(8, Math.ceil(Math.sqrt(count * 2)));
  const pitch = Math.ceil(900 / columns);
  const size = { width: columns * pitch, height: Math.ceil(count / columns) * pitch };
  const canvas = parent.appendChild(Object.assign(element("canvas", "tiles"), size));
  Object.assign(canvas, { role: "application", ariaLabel: "Tile map" });
  let current = 0;
  /** @type {(tile: number) => void} */
  const go = (tile) => void (0 <= tile && tile < count && choose(tile));
  canvas.addEventListener("click", ({ offsetX, offsetY }) => {
    const [column, row] = [offsetX, offsetY].map((at) =>
      Math.floor((at * canvas.width) / canvas.clientWidth / pitch),
    );
    if (column < columns) go(row * columns + column);
  });
  onKeys(canvas, {
    ArrowLeft: () => go(current - 1),
    ArrowRight: () => go(current + 1),
    ArrowUp: () => go(current - columns),
    ArrowDown: () => go(current + columns),
  });
  const ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  /** @type {(tile: number) => [number, number, number, number]} */
  const square = (tile) => [
    ((tile % columns) + 0.07) * pitch,
    (Math.floor(tile / columns) + 0.07) * pitch,
    pitch * 0.86,
    pitch * 0.86,
  ];
  return (tint, ringed) => {
    current = ringed;
    ctx.clearRect(0, 0, canvas.width, canvas.height);
    for (let tile = 0; tile < count; ++tile) {
      ctx.fillStyle = tint(tile);
      ctx.fillRect(...square(tile));
    }
    Object.assign(ctx, { strokeStyle: "#f09a2e", lineWidth: 5 }).strokeRect(...square(ringed));
  };
}

/** @type {(chartPane: HTMLElement, mapPane: HTMLElement, report: RunReport, tiles: Columns) => void} */
function showTiles(chartPane, mapPane, report, tiles) {
  const capacity = report.memory.tile_capacity_bytes;
  const series = seriesOf(tiles, "gaps");
  const measures = [
    { name: "peak bytes", values: tiles.total, format: bytes, limit: capacity },
    {
      name: "time in codelets",
      values: tiles.compute_cycles.map((busy) => ratio(busy, report.cycles.total)),
      format: percent,
      limit: Infinity,
    },
  ];
  let [chosen, measure] = [argmax(tiles.total), measures[0]];
  const [key, contents] = [box("legend"), box("contents")];
  const overflow = themed("bad");
  /** @param {number} tile */
  const onChoice = (tile) => {
    chosen = tile;
    const { values, format, limit } = measure;
    const [least, most] = [values.reduce((a, b) => Math.min(a, b)), values[argmax(values)]];
    /** @type {(value: number) => string} */
    const tint = (value) =>
      value > limit ? overflow : heat(most > least ? (value - least) / (most - least) : 0.6);
    paint((at) => tint(values[at]), tile);
    key.replaceChildren(...[...new Set([least, most])].map((value) => swatch(tint(value), format(value))));
    const parts = series.map((part) =>
      swatch(part.tint, part.name, element("b", "", bytes(part.values[tile]))),
    );
    contents.replaceChildren(
      element("h3", "", `Tile ${tile}: ${bytes(tiles.total[tile])}`),
      box("legend list", ...parts),
    );
  };
  const choose = stackedBytes(chartPane, {
    noun: "tile",
    series,
    totals: tiles.total,
    capacity,
    name: (tile) => `Tile ${tile}`,
    onChoice,
  });
  const names = measures.map(({ name }) => name);
  const shade = menu("Shade by", names, 0, (at) => {
    measure = measures[at];
    onChoice(chosen);
  });
  mapPane.append(box("line controls", shade, key));
  const paint = tileGrid(mapPane, tiles.total.length, choose);
  mapPane.append(contents);
  choose(chosen);
}

/** @type {(main: HTMLElement, data: RunData) => void} */
export function addTileMemory(main, { report, tiles }) {
  if (tiles.total.length === 1) return;
  const perStage = report.tiles_per_chip;
  const subtitle = `Each tile at its own worst step; it holds ${bytes(report.memory.tile_capacity_bytes)}.`;
  const sections = [
    card(main, "memory", "Memory on each tile", subtitle, 8),
    card(main, "map", "Tile map", "Choose a tile to see what it holds.", 4),
  ];
  const [chartPane, mapPane] = sections.map((section) => section.appendChild(box("")));
  /** @param {number} stage */
  const show = (stage) => {
    const own = Object.fromEntries(
      Object.entries(tiles).map(([name, all]) => [name, all.slice(stage * perStage, (stage + 1) * perStage)]),
    );
    [chartPane, mapPane].forEach(clear);
    showTiles(chartPane, mapPane, report, own);
  };
  const stages = Array.from({ length: tiles.total.length / perStage }, (_, stage) => String(stage));
  const { stage } = report.memory.fullest_tile;
  if (stages.length > 1) chartPane.before(box("controls", menu("Stage", stages, stage, show)));
  show(stage);
}
