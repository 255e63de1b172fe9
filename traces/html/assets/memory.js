import { axis, byteAxis, clear, marker, plot, themed, zoomable } from "./charts.js";
import { box, card, element, menu, swatch } from "./dom.js";
import { argmax, bytes, grouped, percent, ratio, spaced, sum } from "./format.js";
import { table } from "./table.js";

/** In the order of traces::Category; from vertex_code on they are held for the whole run. */
const categoryColours = {
  weights: "#3d6fe0",
  optimizer_state: "#7a63d9",
  activations: "#19a394",
  temporaries: "#74b33e",
  exchange_buffers: "#f09a2e",
  vertex_code: "#56607a",
  vertex_state: "#727c96",
  control_code: "#8f98af",
  exchange_code: "#b58550",
  stacks: "#aab1c4",
  reserved: "#454c60",
};

/** @typedef {{name: string, tint: string, values: number[]}} Series */

/** The categories that hold anything, and what is left of the total. @type {(columns: Columns, rest: string) => Series[]} */
function seriesOf(columns, rest) {
  const known = Object.entries(categoryColours)
    .filter(([name]) => name in columns)
    .map(([name, tint]) => ({ name: spaced(name), tint, values: columns[name] }));
  const values = columns.total.map((total, at) => total - sum(known.map((series) => series.values[at])));
  return [...known, { name: rest, tint: "#c3c8d6", values }].filter((series) =>
    series.values.some((value) => value > 0),
  );
}

/**
 * Bytes stacked by category. Where items outnumber the pixels, each group of them shows its fullest.
 * @param {HTMLElement} section
 * @param {{title: string, series: Series[], totals: number[], capacity: number, chosen: () => number, choose: (at: number) => void}} stack
 */
function stackedBytes(section, { title, series, totals, capacity, chosen, choose }) {
  const fullest = totals[argmax(totals)] ?? 0;
  // A far larger capacity would leave nothing of the bytes to see.
  const top = 1.08 * (capacity < 8 * fullest ? Math.max(capacity, fullest) : fullest);
  const y = byteAxis(top, { stacked: true });
  const datasets = series.map(({ name, tint }, at) => ({
    label: name,
    backgroundColor: tint,
    fill: at === 0 ? "origin" : "-1",
    data: /** @type {import("./charts.js").XY[]} */ ([]),
  }));
  const chart = plot(section, 330, {
    type: "line",
    data: { datasets },
    plugins: [
      marker("y", () => capacity, `capacity ${bytes(capacity)}`, themed("bad")),
      marker("x", () => chosen() + 0.5, "", themed("ink")),
    ],
    options: {
      elements: { point: { radius: 0, hoverRadius: 0 }, line: { borderWidth: 0 } },
      plugins: { tooltip: { enabled: false } },
      scales: {
        x: axis(title, (value) => (Number.isInteger(value) && value < totals.length ? grouped(value) : "")),
        y,
      },
    },
  });
  /** @type {(min: number, max: number) => void} */
  const moved = (min, max) => {
    const group = Math.ceil((max - min) / 400);
    for (const dataset of datasets) dataset.data = [];
    for (let first = Math.floor(min); first < Math.min(max, totals.length); first += group) {
      const at = first + argmax(totals.slice(first, first + group));
      series.forEach(({ values }, layer) =>
        datasets[layer].data.push({ x: first, y: values[at] }, { x: first + group, y: values[at] }),
      );
    }
  };
  /** @type {(x: number) => void} */
  const clicked = (x) => choose(Math.min(totals.length - 1, Math.max(0, Math.floor(x))));
  section.append(zoomable(chart, Math.max(1, totals.length), { moved, clicked }));
  return chart;
}

/** @type {(share: number) => string} */
export const heat = (share) => `hsl(${195 + 55 * share} ${60 + 10 * share}% ${90 - 62 * share}%)`;

/**
 * A square for each tile. Returns the function that paints it, with one tile ringed.
 * @type {(parent: HTMLElement, count: number, choose: (tile: number) => void) => (tint: (tile: number) => string, ringed: number) => void}
 */
function tileGrid(parent, count, choose) {
  const columns = Math.max(Math.min(count, 8), Math.ceil(Math.sqrt(count * 2)));
  const pitch = Math.ceil(900 / Math.max(columns, 8));
  const size = { width: Math.max(columns, 8) * pitch, height: Math.ceil(count / columns) * pitch };
  const canvas = parent.appendChild(Object.assign(element("canvas", "tiles"), size));
  canvas.addEventListener("click", ({ offsetX, offsetY }) => {
    const [column, row] = [offsetX, offsetY].map((at) =>
      Math.floor((at * canvas.width) / canvas.clientWidth / pitch),
    );
    if (column < columns && row * columns + column < count) choose(row * columns + column);
  });
  const ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  /** @type {(tile: number) => [number, number, number, number]} */
  const square = (tile) => [
    (tile % columns) * pitch + 1,
    Math.floor(tile / columns) * pitch + 1,
    pitch * 0.86,
    pitch * 0.86,
  ];
  return (tint, ringed) => {
    ctx.clearRect(0, 0, canvas.width, canvas.height);
    for (let tile = 0; tile < count; ++tile) {
      ctx.fillStyle = tint(tile);
      ctx.fillRect(...square(tile));
    }
    Object.assign(ctx, { strokeStyle: "#f09a2e", lineWidth: 4 }).strokeRect(...square(ringed));
  };
}

/** @type {(chartPane: HTMLElement, mapPane: HTMLElement, report: RunReport, tiles: Columns, first: number) => void} */
function showTiles(chartPane, mapPane, report, tiles, first) {
  const capacity = report.memory.tile_capacity_bytes;
  const series = seriesOf(tiles, "gaps");
  const measures = [
    { name: "peak bytes", values: tiles.total, format: bytes },
    {
      name: "time in codelets",
      values: tiles.compute_cycles.map((busy) => ratio(busy, report.cycles.total)),
      format: percent,
    },
  ];
  let [chosen, measure] = [first, measures[0]];
  /** @param {number} tile */
  const choose = (tile) => {
    chosen = tile;
    const { values, format } = measure;
    const [least, most] = [values.reduce((a, b) => Math.min(a, b)), values[argmax(values)]];
    /** @type {(value: number) => string} */
    const tint = (value) =>
      measure === measures[0] && value > capacity
        ? "#e2594f"
        : heat(most > least ? (value - least) / (most - least) : 0.6);
    paint((at) => tint(values[at]), tile);
    key.replaceChildren(...[...new Set([least, most])].map((value) => swatch(tint(value), format(value))));
    const parts = series.map((part) =>
      swatch(part.tint, part.name, element("b", "", bytes(part.values[tile]))),
    );
    contents.replaceChildren(
      element("h3", "", `Tile ${tile}: ${bytes(tiles.total[tile])}`),
      box("legend list", ...parts),
    );
    chart.draw();
  };
  const chart = stackedBytes(chartPane, {
    title: "tile",
    series,
    totals: tiles.total,
    capacity,
    chosen: () => chosen,
    choose,
  });
  const [key, contents] = [box("legend"), box("contents")];
  const shade = menu(
    "Shade by",
    measures.map(({ name }) => name),
    0,
    (at) => {
      measure = measures[at];
      choose(chosen);
    },
  );
  mapPane.append(box("line controls", shade, key));
  const paint = tileGrid(mapPane, tiles.total.length, choose);
  mapPane.append(contents);
  choose(chosen);
}

/** @type {(main: HTMLElement, data: RunData) => void} */
export function addTileMemory(main, { report, tiles }) {
  const perStage = report.tiles_per_chip;
  const hint = `Each tile at its own worst step; it holds ${bytes(report.memory.tile_capacity_bytes)}.`;
  const sections = [
    card(main, "memory", "Memory on each tile", hint, 8),
    card(main, "map", "Tile map", "Click a tile.", 4),
  ];
  const [chartPane, mapPane] = sections.map((section) => section.appendChild(box("")));
  /** @param {number} stage */
  const show = (stage) => {
    const own = Object.fromEntries(
      Object.entries(tiles).map(([name, all]) => [name, all.slice(stage * perStage, (stage + 1) * perStage)]),
    );
    [chartPane, mapPane].forEach(clear);
    showTiles(chartPane, mapPane, report, own, argmax(own.total));
  };
  const stages = Array.from({ length: tiles.total.length / perStage }, (_, stage) => String(stage));
  const { stage } = report.memory.fullest_tile;
  if (stages.length > 1) chartPane.before(box("controls", menu("Stage", stages, stage, show)));
  show(stage);
}

/** @type {(main: HTMLElement, data: RunData) => void} */
export function addLiveness(main, { report, steps, tiles, variables }) {
  const section = card(
    main,
    "liveness",
    "Live bytes over the steps",
    `On all tiles of a chip${tiles.total.length > report.tiles_per_chip ? ", one stage after the other" : ""}. Click a step to list its tensors.`,
    8,
  );
  const pane = card(main, "tensors", "Live tensors", "", 4).appendChild(box(""));
  let inMain = false;
  if (report.memory.peak_main_bytes > 0) {
    const places = menu("In", ["the tiles", "main memory"], 0, (at) => {
      inMain = at === 1;
      choose(chosen);
    });
    pane.before(box("controls", places));
  }
  const categories = Object.entries(categoryColours);
  let chosen = report.memory.fullest_tile.step;
  /** @param {number} step */
  const choose = (step) => {
    chosen = step;
    const live = [...variables.name.keys()].filter(
      (at) =>
        variables.first_step[at] <= step &&
        step <= variables.last_step[at] &&
        Boolean(variables.in_main_memory[at]) === inMain,
    );
    /** @type {(at: number) => string} */
    const name = (at) => variables.name[at];
    const list = table(
      live,
      [
        {
          title: "tensor",
          value: name,
          show: (at) => swatch(categories[variables.category[at]][1], name(at)),
        },
        { title: "bytes", value: (at) => variables.bytes[at], show: (at) => bytes(variables.bytes[at]) },
      ],
      { sortBy: 1 },
    );
    const facts = `${bytes(steps.total[step] ?? 0)} on the tiles, ${grouped(steps.cycles[step] ?? 0)} cycles`;
    pane.replaceChildren(
      element("h3", "", `Step ${step}: ${steps.name[step] ?? ""}`),
      element("p", "hint", facts),
      list,
    );
    chart.draw();
  };
  const capacity = report.memory.tile_capacity_bytes * report.tiles_per_chip;
  const series = seriesOf(steps, "code and stacks");
  const chart = stackedBytes(section, {
    title: "step",
    series,
    totals: steps.total,
    capacity,
    chosen: () => chosen,
    choose,
  });
  choose(chosen);
}
