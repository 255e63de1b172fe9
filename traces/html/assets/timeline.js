import { barePlot, countAxis } from "./charts.js";
import { stateColours, states } from "./colours.js";
import { box, button, card, onKeys, readoutLine, swatch } from "./dom.js";
import { clamped, counted, grouped, scaled } from "./format.js";
import { drawLayers, drawOutline, drawStates, lanesOf } from "./lanes.js";
import { zoomable } from "./zoom.js";

/** @typedef {import("./lanes.js").Lane} TimelineLane */
/** @typedef {{lane: number, at: number}} Cursor A stretch, by its lane and its position there. */

/** @type {(data: RunData, lane: TimelineLane, at: number) => string} */
function stretchText({ report, steps }, { ofLayers, stretches }, at) {
  const { start, end, step, layer, state } = stretches[at];
  const time = `${counted(end - start, "cycle")} from ${grouped(start)}`;
  const layerName = report.layers[layer]?.name;
  if (ofLayers) return `Layer ${layerName}: ${time}`;
  if (states[state] === "bubble") return `Bubble: waits for other chips for ${time}`;
  const spent = `${states[state]} for ${time}`;
  if (step < 0) return `Many steps${layerName ? ` of ${layerName}` : ""}, summed up: ${spent}`;
  // The steps of a repeat are named after its first turn.
  const turn = layerName && layer !== steps.layer[step] ? `, repeated for ${layerName}` : "";
  const tiles = steps.tiles_used[step] > 0 ? `, on ${counted(steps.tiles_used[step], "tile")}` : "";
  return `Step ${step}, ${steps.name[step]}${turn}: ${spent}${tiles}`;
}

/** @type {(section: HTMLElement, report: RunReport, lanes: TimelineLane[], cursor: () => Cursor | null) => import("./charts.js").Plot} */
function laneChart(section, report, lanes, cursor) {
  /** @type {import("chart.js").Plugin} */
  const painter = {
    id: "lanes",
    afterDraw({ ctx, chartArea, scales: { x } }) {
      const pitch = chartArea.height / lanes.length;
      const [left, width, height] = [chartArea.left, Math.max(0, chartArea.width), pitch - 5].map(Math.round);
      const outlined = cursor();
      lanes.forEach(({ ofLayers, stretches }, at) => {
        const top = Math.round(chartArea.top + at * pitch + 2);
        const band = { left, width, top, height, min: x.min, max: x.max };
        if (ofLayers) drawLayers(ctx, stretches, band, report.layers);
        else drawStates(ctx, stretches, band);
        if (outlined?.lane === at) drawOutline(ctx, stretches[outlined.at], band);
      });
    },
  };
  /** @type {(cycle: number) => string} */
  const label = (cycle) => (Number(cycle.toPrecision(3)) === cycle ? scaled(cycle) : grouped(cycle));
  return barePlot(section, 60 + lanes.length * (lanes.length > 4 ? 28 : 44), {
    type: "scatter",
    data: { datasets: [] },
    plugins: [painter],
    options: {
      events: [],
      scales: {
        x: countAxis("cycles", label),
        y: {
          type: "category",
          labels: lanes.map((lane) => lane.name),
          offset: true,
          ticks: { autoSkip: false },
          grid: { display: false },
        },
      },
    },
  });
}

/** Returns the function that shows a layer, by its index. @type {(main: HTMLElement, data: RunData) => (layer: number) => void} */
export function addTimeline(main, data) {
  const { report, timeline } = data;
  const hints = [
    "Drag to move, and scroll with Ctrl to zoom. The arrows go from step to step.",
    report.chips > report.pod.stages ? "Each stage is shown on the first of its chips." : "",
    timeline.is_whole ? "" : "The run has too many events, so only its start is drawn.",
  ];
  const section = card(main, "timeline", "Timeline", hints.join(" "));
  const lanes = lanesOf(data).filter(({ stretches }) => stretches.length > 0);
  /** @type {Cursor | null} */
  let cursor = null;
  const [controls, found, readout] = [box(""), box("controls found"), readoutLine()];
  section.append(controls, found);
  const chart = laneChart(section, report, lanes, () => cursor);

  /** @type {(place: Cursor | null) => void} */
  const tell = (place) =>
    readout.replaceChildren(place ? stretchText(data, lanes[place.lane], place.at) : "");
  /** @type {(event: MouseEvent) => Cursor | null} */
  const under = ({ offsetX, offsetY }) => {
    const { left, right, top, height } = chart.chartArea;
    const cycle = chart.scales.x.getValueForPixel(offsetX) ?? -1;
    const lane = Math.floor(((offsetY - top) / height) * lanes.length);
    const at = lanes[lane]?.stretches.findIndex(({ start, end }) => start <= cycle && cycle < end) ?? -1;
    return at < 0 || offsetX < left || offsetX > right ? null : { lane, at };
  };
  /** @type {(place: Cursor | null, width?: number) => void} */
  const put = (place, width) => {
    cursor = place;
    tell(place);
    if (!place) return chart.draw();
    const { start, end } = lanes[place.lane].stretches[place.at];
    const { min, max } = chart.scales.x;
    const staysInView = width === undefined && start < max && end > min;
    zoom.reveal(staysInView ? clamped((start + end) / 2, min, max) : (start + end) / 2, width);
  };
  const zoom = zoomable(chart, {
    last: Math.max(1, report.cycles.total),
    clicked: (event) => put(under(event)),
  });

  /** @type {(down: number, right: number) => () => void} */
  const move = (down, right) => () => {
    if (lanes.length === 0) return;
    const lane = clamped((cursor?.lane ?? 0) + down, 0, lanes.length - 1);
    const { stretches } = lanes[lane];
    const cycle = cursor ? lanes[cursor.lane].stretches[cursor.at].start : chart.scales.x.min;
    const next = stretches.findIndex(({ end }) => end > cycle);
    const at = (next < 0 ? stretches.length : next) + (cursor || !Number.isFinite(right) ? right : 0);
    put({ lane, at: clamped(at, 0, stretches.length - 1) });
  };
  onKeys(chart.canvas, {
    ArrowLeft: move(0, -1),
    ArrowRight: move(0, 1),
    ArrowUp: move(-1, 0),
    ArrowDown: move(1, 0),
    Home: move(0, -Infinity),
    End: move(0, Infinity),
  });
  chart.canvas.addEventListener("pointermove", (event) => tell(under(event)));
  chart.canvas.addEventListener("pointerleave", () => tell(null));
  controls.replaceWith(zoom.controls);
  const drawn = new Set(lanes.flatMap(({ stretches }) => stretches.map(({ state }) => state)));
  const entries = states.map((name, at) => (drawn.has(at) ? swatch(stateColours[at], name) : null));
  section.append(box("legend centred", ...entries), readout);

  return (layer) => {
    const places = lanes.flatMap(({ ofLayers, stretches }, lane) =>
      ofLayers ? stretches.flatMap((stretch, at) => (stretch.layer === layer ? { lane, at } : [])) : [],
    );
    const { name } = report.layers[layer];
    const text = box("hint", `${name} has no cycles of its own on the timeline.`);
    let visits = 0;
    const visit = () => {
      const turn = visits++ % places.length;
      const { start, end } = lanes[places[turn].lane].stretches[places[turn].at];
      text.textContent = `${name}: stretch ${turn + 1} of ${places.length}`;
      put(places[turn], 3 * (end - start));
    };
    found.replaceChildren(...(places.length > 1 ? [button("Next", visit), text] : [text]));
    if (places.length > 0) visit();
    else put(null);
    chart.canvas.focus({ preventScroll: true });
    section.scrollIntoView({ block: "nearest" });
  };
}
