import { addCapacity, memoryStats } from "./capacity.js";
import { activities } from "./colours.js";
import {
  addNotes,
  bar,
  box,
  card,
  command,
  fitBadge,
  pageData,
  settingTags,
  split,
  startPage,
  stat,
} from "./dom.js";
import { addFabric } from "./fabric.js";
import { bytes, counted, figure, grouped, percent, ratio, scaled } from "./format.js";
import { addLimits } from "./limits.js";
import { addLiveness } from "./liveness.js";
import { addLosses } from "./losses.js";
import { addPod } from "./pod.js";
import { numberColumn, table } from "./table.js";
import { addTileMemory } from "./tiles.js";
import { addTimeline } from "./timeline.js";
import { addLinks, addRoofline } from "./traffic.js";

/** @type {(report: RunReport) => HTMLElement} */
function headline(report) {
  const { memory } = report;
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
    ...memoryStats(memory),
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
function addRemedies(main, { remedies }) {
  if (remedies.length === 0) return;
  card(main, "remedies", "What makes it fit", "Each of these was planned again, and fits.").append(
    table(remedies, [
      { title: "flags", value: (row) => row.flags, show: (row) => command(row.flags) },
      numberColumn("samples a second", (row) => row.samples_per_second, scaled),
      numberColumn("chips", (row) => row.chips, grouped),
    ]),
  );
}

/** @type {(main: HTMLElement, report: RunReport) => void} */
function addShares(main, report) {
  const { total, ...parts } = report.cycles;
  card(main, "shares", "Where it goes", "", 5).append(
    split(report.pod.stages > 1 ? "Cycles on the critical path" : "Cycles", grouped(total), parts),
    split("Energy", scaled(report.energy_joules, "J"), report.energy_parts),
    split("Area", figure("area_mm2", report.area_mm2), report.area_parts),
  );
}

/** @type {(main: HTMLElement, report: RunReport, find: (layer: number) => void) => void} */
function addLayers(main, { layers, cycles }, find) {
  const slowest = layers.reduce((most, layer) => Math.max(most, layer.cycles), 0);
  const subtitle =
    "Choose a layer to find it on the timeline. Its figures include its backward pass and its update.";
  card(main, "layers", "Layers", subtitle).append(
    table(
      layers,
      [
        { title: "layer", value: (layer) => layer.name },
        { title: "op", value: (layer) => layer.op },
        numberColumn("cycles", (layer) => layer.cycles, grouped),
        numberColumn("share", (layer) => ratio(layer.cycles, cycles.total), percent),
        {
          title: "by activity",
          value: (layer) => layer.cycles,
          show: (layer) => bar(activities.map((name) => ratio(layer.activities[name], slowest))),
        },
        numberColumn("FLOPs", (layer) => layer.flops, scaled),
        numberColumn("parameters", (layer) => layer.parameters, scaled),
        numberColumn("exchanged", (layer) => layer.exchange_bytes, bytes),
        numberColumn("main memory", (layer) => layer.main_bytes, bytes),
      ],
      { sortBy: 2, filter: true, pick: (layer) => find(layers.indexOf(layer)) },
    ),
  );
}

const data = /** @type {RunData} */ (pageData());
const { report } = data;
const { fits } = report.memory;
const facts = [
  `${report.chips > 1 ? `${report.chips} chips of ` : ""}${counted(report.tiles_per_chip, "tile")} at ${scaled(report.clock_hertz, "Hz")}`,
  `${scaled(report.parameters)} parameters`,
  scaled(report.flops, "FLOP"),
  ...settingTags(report.settings),
];
const page = startPage(
  report.losses ? "train" : "run",
  `${report.model} on ${report.arch}`,
  facts,
  fitBadge(fits),
);
page.append(headline(report));
addLosses(page, report);
if (!fits) addCapacity(page, report);
addRemedies(page, report);
card(page, "validation", "How far to trust it", report.validation);
addLimits(page, "What limits this run", report, 7);
addShares(page, report);
addNotes(page, report.notes);
addPod(page, data);
addLayers(page, report, addTimeline(page, data));
if (fits) addCapacity(page, report);
addTileMemory(page, data);
addLiveness(page, data);
addRoofline(page, data);
addLinks(page, data);
addFabric(page, data);
