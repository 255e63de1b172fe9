import { axis, plot, themed } from "./charts.js";
import {
  bar,
  box,
  card,
  colour,
  command,
  element,
  fitBadge,
  pageData,
  split,
  startPage,
  stat,
} from "./dom.js";
import { addFabric } from "./fabric.js";
import { bytes, figure, grouped, percent, ratio, scaled, sum } from "./format.js";
import { addLiveness, addTileMemory } from "./memory.js";
import { table } from "./table.js";
import { activities, addTimeline } from "./timeline.js";

/** @type {(report: RunReport) => HTMLElement} */
function headline(report) {
  const { memory } = report;
  const fullness = percent(ratio(memory.peak_tile_bytes, memory.tile_capacity_bytes));
  const inMain = memory.peak_main_bytes > 0 ? `; ${bytes(memory.peak_main_bytes)} in main memory` : "";
  const unreal = memory.fits ? "" : ", if it fitted";
  return box(
    "stats",
    stat(
      report.tokens ? "tokens_per_second" : "samples_per_second",
      report.tokens ? "Tokens a second" : "Samples a second",
      scaled(report.tokens_per_second ?? report.samples_per_second),
      `${grouped(report.tokens ?? report.samples)} in a step${unreal}`,
    ),
    stat(
      "seconds",
      "One step",
      scaled(report.seconds, "s"),
      `${grouped(report.cycles.total)} cycles${unreal}`,
    ),
    stat(
      "share_of_peak",
      "Of peak",
      percent(report.share_of_peak),
      scaled(ratio(report.flops, report.seconds), "FLOP/s") + unreal,
    ),
    stat(
      "peak_tile_bytes",
      "Fullest tile",
      bytes(memory.peak_tile_bytes),
      `${fullness} of ${bytes(memory.tile_capacity_bytes)}${inMain}`,
    ),
    stat(
      "energy_joules",
      "Energy, estimated",
      scaled(report.energy_joules, "J"),
      `at ${scaled(report.watts, "W")}`,
    ),
    stat(
      "area_mm2",
      "Area, estimated",
      figure("area_mm2", report.area_mm2),
      report.chips > 1 ? `on ${report.chips} chips` : "one chip",
    ),
  );
}

/** @type {(main: HTMLElement, report: RunReport) => void} */
function addVerdict(main, report) {
  const section = card(
    main,
    "limits",
    "What limits this run",
    `Shares of ${report.limits[0]?.of ?? "cycles"}, and a flag to try for each.`,
    7,
  );
  for (const limit of report.limits) {
    const where = limit.most_in ? element("span", "hint", `most in ${limit.most_in}`) : null;
    const cause = box(
      "",
      box("line", element("h3", "", limit.cause), where),
      bar([limit.share]),
      command(limit.try),
    );
    section.append(box("limit", box("value", percent(limit.share)), cause));
  }
  const { total, ...parts } = report.cycles;
  card(main, "shares", "Where it goes", "", 5).append(
    split("Cycles", grouped(total), parts),
    split("Energy", scaled(report.energy_joules, "J"), report.energy_parts),
    split("Area", figure("area_mm2", report.area_mm2), report.area_parts),
  );
  if (report.remedies.length > 0) {
    card(main, "remedies", "What makes it fit", "Each of these was planned again, and fits.").append(
      table(report.remedies, [
        { title: "flags", value: (row) => row.flags, show: (row) => command(row.flags) },
        {
          title: "samples a second",
          value: (row) => row.samples_per_second,
          show: (row) => scaled(row.samples_per_second),
        },
        { title: "chips", value: (row) => row.chips },
      ]),
    );
  }
  if (report.notes.length > 0)
    card(main, "notes", "Notes").append(...report.notes.map((note) => element("p", "hint", note)));
}

/** @type {(main: HTMLElement, report: RunReport) => void} */
function addLayers(main, { layers, cycles }) {
  const slowest = layers.reduce((most, layer) => Math.max(most, layer.cycles), 0);
  /** @type {(title: string, value: (layer: Layer) => number, format: (value: number) => string) => import("./table.js").Column<Layer>} */
  const number = (title, value, format) => ({ title, value, show: (layer) => format(value(layer)) });
  card(
    main,
    "layers",
    "Layers",
    "Click a title to sort. A layer's figures include its backward pass and its update.",
  ).append(
    table(
      layers,
      [
        { title: "layer", value: (layer) => layer.name },
        { title: "op", value: (layer) => layer.op },
        number("cycles", (layer) => layer.cycles, grouped),
        number("share", (layer) => ratio(layer.cycles, cycles.total), percent),
        {
          title: "by activity",
          value: (layer) => layer.cycles,
          show: (layer) => bar(activities.map((name) => ratio(layer.activities[name], slowest))),
        },
        number("FLOPs", (layer) => layer.flops, scaled),
        number("parameters", (layer) => layer.parameters, scaled),
        number("exchanged", (layer) => layer.exchange_bytes, bytes),
        number("main memory", (layer) => layer.main_bytes, bytes),
      ],
      { sortBy: 2, filter: true },
    ),
  );
}

/** @type {(main: HTMLElement, data: RunData) => void} */
function addRoofline(main, data) {
  const { report } = data;
  const viaMain = report.traffic.main_bytes > 0;
  const path = viaMain ? "main memory" : "the exchange";
  const section = card(
    main,
    "roofline",
    "Roofline",
    `Each layer on its chip, against the bandwidth of ${path}. A larger dot takes more cycles.${viaMain ? " One above the roof had its data fetched during earlier layers." : ""}`,
    7,
  );
  const peak = report.peak_flops_per_second / report.chips;
  const bandwidth = (viaMain ? data.main_bytes_per_second : data.exchange_bytes_per_second) / report.chips;
  const dots = report.layers
    .map((layer) => ({
      layer,
      x: ratio(layer.flops, viaMain ? layer.main_bytes : layer.exchange_bytes),
      y: ratio(layer.flops / data.replicas, layer.cycles) * report.clock_hertz,
    }))
    .filter(({ x, y }) => x > 0 && y > 0);
  const ridge = peak / bandwidth;
  const min = dots.reduce((least, { x }) => Math.min(least, x), ridge / 4) / 2;
  const max = dots.reduce((most, { x }) => Math.max(most, x), ridge * 4) * 2;
  const roof = [
    { x: min, y: min * bandwidth },
    { x: ridge, y: peak },
    { x: max, y: peak },
  ];
  const radii = dots.map(({ layer }) =>
    Math.min(14, 3 + 24 * Math.sqrt(ratio(layer.cycles, report.cycles.total))),
  );
  plot(section, 330, {
    type: "scatter",
    data: {
      datasets: [
        {
          label: "layers",
          data: dots,
          backgroundColor: `${colour(0)}70`,
          borderColor: colour(0),
          pointRadius: radii,
          pointHoverRadius: radii,
        },
        {
          label: `roof: ${scaled(bandwidth, "B/s")}, ${scaled(peak, "FLOP/s")}`,
          data: roof,
          showLine: true,
          pointRadius: 0,
          pointHitRadius: 0,
          borderWidth: 2,
          borderColor: themed("ink"),
        },
      ],
    },
    options: {
      plugins: {
        tooltip: {
          filter: ({ datasetIndex }) => datasetIndex === 0,
          callbacks: {
            label: ({ dataIndex }) => `${dots[dataIndex].layer.name}: ${scaled(dots[dataIndex].y, "FLOP/s")}`,
          },
        },
      },
      scales: {
        x: axis(`FLOPs for each byte through ${path}`, scaled, { type: "logarithmic", min, max }),
        y: axis("FLOP/s", scaled, { type: "logarithmic", suggestedMax: peak * 2 }),
      },
    },
  });
}

/** @type {(main: HTMLElement, data: RunData) => void} */
function addLinks(main, data) {
  const { report, links } = data;
  const section = card(main, "links", "Link use", "The share of the step for which each path is busy.", 5);
  /** @type {(name: string, moved: number, perSecond: number) => {name: string, moved: number, busy: number}} */
  const path = (name, moved, perSecond) => ({ name, moved, busy: ratio(moved, perSecond * report.seconds) });
  const rows = [
    path("between tiles", report.traffic.exchange_bytes, data.exchange_bytes_per_second),
    path("main memory", report.traffic.main_bytes, data.main_bytes_per_second),
    ...links.from.map((from, at) => ({
      name: `chip ${from} → ${links.to[at]}`,
      moved: links.bytes[at],
      busy: ratio(links.busy_cycles[at], report.cycles.total),
    })),
  ].filter((row) => row.moved > 0);
  section.append(
    table(
      rows,
      [
        { title: "path", value: (row) => row.name },
        { title: "bytes", value: (row) => row.moved, show: (row) => bytes(row.moved) },
        { title: "busy", value: (row) => row.busy, show: (row) => percent(row.busy) },
        { title: "of the step", value: (row) => row.busy, show: (row) => bar([Math.min(1, row.busy)]) },
      ],
      { sortBy: 2 },
    ),
  );
  if (report.chips > 1 && sum(links.bytes) === 0)
    section.append(element("p", "hint", "No link between chips carries anything."));
}

const data = /** @type {RunData} */ (pageData());
const { report } = data;
const facts = [
  `${report.chips > 1 ? `${report.chips} chips of ` : ""}${grouped(report.tiles_per_chip)} ${report.tiles_per_chip > 1 ? "tiles" : "tile"} at ${scaled(report.clock_hertz, "Hz")}`,
  `${scaled(report.parameters)} parameters`,
  scaled(report.flops, "FLOP"),
  ...Object.entries(report.settings).map(([key, value]) => `${key}=${value}`),
];
const page = startPage("run", `${report.model} on ${report.arch}`, facts, fitBadge(report.memory.fits));
page.append(headline(report));
card(page, "validation", "How far to trust it", report.validation);
addVerdict(page, report);
addTimeline(page, data);
addTileMemory(page, data);
addLiveness(page, data);
addLayers(page, report);
addRoofline(page, data);
addLinks(page, data);
addFabric(page, data);
