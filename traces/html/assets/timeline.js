import { axis, plot, themed, zoomable } from "./charts.js";
import { box, card, colour, swatch } from "./dom.js";
import { grouped, scaled } from "./format.js";

/** In the order of traces::Activity. */
export const activities = ["compute", "exchange", "sync", "dma", "link"];

/** @typedef {{start: number, end: number, step: number, activity: number}} Stretch */
/** @typedef {{name: string, stretches: Stretch[]}} Lane */
/** @typedef {{left: number, width: number, top: number, height: number, min: number, max: number}} Band */

/** @type {(events: Columns) => Stretch[]} */
function stretchesOf({ gap, cycles, step, activity }) {
  let end = 0;
  return gap.map((wait, at) => {
    const start = end + wait;
    end = start + cycles[at];
    return { start, end, step: step[at], activity: activity[at] };
  });
}

/** Joins the neighbours that belong to one layer. @type {(stretches: Stretch[], layerOfStep: number[]) => Stretch[]} */
function joinedByLayer(stretches, layerOfStep) {
  /** @type {Stretch[]} */
  const joined = [];
  for (const stretch of stretches) {
    const last = joined.at(-1);
    if (last?.end === stretch.start && layerOfStep[last.step] === layerOfStep[stretch.step])
      last.end = stretch.end;
    else joined.push({ ...stretch });
  }
  return joined;
}

/**
 * Each column of pixels is stacked by what its cycles were spent on, so no short event is lost when zoomed out.
 * @type {(ctx: CanvasRenderingContext2D, stretches: Stretch[], band: Band) => void}
 */
function drawActivity(ctx, stretches, { left, width, top, height, min, max }) {
  const shares = activities.map(() => new Float64Array(Math.ceil(width) + 1));
  const scale = width / (max - min);
  for (const { start, end, activity } of stretches) {
    const [from, to] = [Math.max(0, (start - min) * scale), Math.min(width, (end - min) * scale)];
    for (let x = Math.floor(from); x < to; ++x)
      shares[activity][x] += Math.min(to, x + 1) - Math.max(from, x);
  }
  for (let x = 0; x < width; ++x) {
    let y = top + height;
    shares.forEach((share, activity) => {
      const part = Math.min(share[x] * height, y - top);
      ctx.fillStyle = colour(activity);
      ctx.fillRect(Math.round(left) + x, (y -= part), 1, part);
    });
  }
}

/** @type {(ctx: CanvasRenderingContext2D, stretches: Stretch[], band: Band, name: (step: number) => string) => void} */
function drawLayers(ctx, stretches, { left, width, top, height, min, max }, name) {
  const scale = width / (max - min);
  const [fill, ink] = [themed("accent"), themed("ink")];
  stretches.forEach(({ start, end, step }, at) => {
    const [from, to] = [Math.max(0, (start - min) * scale), Math.min(width, (end - min) * scale)];
    if (to <= from) return;
    ctx.fillStyle = fill + (at % 2 ? "24" : "48");
    ctx.fillRect(left + from, top, to - from, height);
    const letters = Math.floor((to - from - 8) / 6.5);
    if (letters < 6) return;
    ctx.fillStyle = ink;
    const text = name(step);
    ctx.fillText(
      text.length > letters ? `…${text.slice(1 - letters)}` : text,
      left + from + 4,
      top + height / 2,
    );
  });
}

/** @type {(main: HTMLElement, data: RunData) => void} */
export function addTimeline(main, { report, steps, timeline, replicas }) {
  const hints = [
    "Scroll to zoom, drag to move.",
    replicas > 1 ? "The first replica is shown." : "",
    timeline.is_whole ? "" : "The run has too many events, so only its start is shown.",
  ];
  const section = card(main, "timeline", "Timeline", hints.join(" "));
  /** @type {(step: number) => string} */
  const layerName = (step) => report.layers[steps.layer[step]]?.name ?? "";
  /** @type {Lane[]} */
  const lanes = timeline.lanes.map(({ name, events }) => ({ name, stretches: stretchesOf(events) }));
  lanes.unshift({ name: "layers", stretches: joinedByLayer(lanes[0]?.stretches ?? [], steps.layer) });
  const end = Math.max(1, ...lanes.map((lane) => lane.stretches.at(-1)?.end ?? 0));

  /** @type {import("chart.js").Plugin} */
  const painter = {
    id: "lanes",
    afterDraw({ ctx, chartArea: { left, width, top, height }, scales: { x } }) {
      Object.assign(ctx, {
        font: `11px ${Chart.defaults.font.family}`,
        textBaseline: "middle",
        textAlign: "left",
      });
      const pitch = height / lanes.length;
      lanes.forEach(({ stretches }, at) => {
        const band = { left, width, top: top + at * pitch + 3, height: pitch - 6, min: x.min, max: x.max };
        if (at === 0) drawLayers(ctx, stretches, band, layerName);
        else drawActivity(ctx, stretches, band);
      });
    },
  };
  const chart = plot(section, 55 + lanes.length * (lanes.length > 4 ? 36 : 56), {
    type: "scatter",
    data: { datasets: [] },
    plugins: [painter],
    options: {
      events: [],
      plugins: { legend: { display: false } },
      scales: {
        x: axis("cycles", (value) => (end < 1e4 ? grouped(value) : scaled(value)), { min: 0, max: end }),
        y: {
          type: "category",
          labels: lanes.map((lane) => lane.name),
          offset: true,
          grid: { display: false },
        },
      },
    },
  });

  const readout = box("readout", "Point at the timeline to see a step.");
  chart.canvas.addEventListener("pointermove", ({ offsetX, offsetY }) => {
    const cycle = chart.scales.x.getValueForPixel(offsetX) ?? -1;
    const lane =
      lanes[
        Math.max(1, Math.floor(((offsetY - chart.chartArea.top) / chart.chartArea.height) * lanes.length))
      ];
    const found = lane?.stretches.find((stretch) => stretch.start <= cycle && cycle < stretch.end);
    if (!found) return;
    const time = `${activities[found.activity]} for ${grouped(found.end - found.start)} cycles from ${grouped(found.start)}`;
    readout.textContent = `Step ${found.step}, ${steps.name[found.step]}: ${time}, on ${grouped(steps.tiles_used[found.step])} tiles`;
  });
  const legend = box("legend", ...activities.map((name, at) => swatch(colour(at), name)));
  section.append(zoomable(chart, end), box("line", readout, legend));
}
