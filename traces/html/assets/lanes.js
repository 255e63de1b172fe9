import { stateColours, states, themed } from "./colours.js";
import { shortened } from "./format.js";

/** @typedef {{start: number, end: number, step: number, layer: number, state: number}} Stretch */
/** @typedef {{name: string, ofLayers: boolean, stretches: Stretch[]}} Lane */
/** @typedef {{left: number, width: number, top: number, height: number, min: number, max: number}} Band */

const bubbleState = states.indexOf("bubble");

/** @type {(events: Columns) => Stretch[]} */
function stretchesOf({ gap, cycles, step, layer, state }) {
  let end = 0;
  return gap.map((wait, at) => {
    const start = end + wait;
    end = start + cycles[at];
    return { start, end, step: step[at], layer: layer[at], state: state[at] };
  });
}

/** Joins the neighbours that work for one layer. @type {(stretches: Stretch[]) => Stretch[]} */
function joinedByLayer(stretches) {
  /** @type {Stretch[]} */
  const joined = [];
  for (const stretch of stretches) {
    if (stretch.layer < 0 || stretch.state === bubbleState) continue;
    const last = joined.at(-1);
    if (last?.end === stretch.start && last.layer === stretch.layer) last.end = stretch.end;
    else joined.push({ ...stretch });
  }
  return joined;
}

/** For each stage: its layers, its tiles, and its DMA's loads and stores. @type {(data: RunData) => Lane[]} */
export const lanesOf = ({ report, timeline }) =>
  timeline.lanes.flatMap(({ stage, engine, events }) => {
    const stretches = stretchesOf(events);
    const prefix = report.pod.stages > 1 ? `stage ${stage} ` : "";
    const own = { name: prefix + engine, ofLayers: false, stretches };
    if (engine !== "tiles") return own;
    const [start, end] = [stretches.at(-1)?.end ?? 0, report.cycles.total];
    if (timeline.is_whole && start < end)
      stretches.push({ start, end, step: -1, layer: -1, state: bubbleState });
    return [{ name: `${prefix}layers`, ofLayers: true, stretches: joinedByLayer(stretches) }, own];
  });

/** A stretch's ends in pixels from the band's left, cut to the band. @type {(stretch: Stretch, band: Band) => number[]} */
function pixelsOf({ start, end }, { width, min, max }) {
  const scale = width / (max - min);
  return [Math.max(0, (start - min) * scale), Math.min(width, (end - min) * scale)];
}

/**
 * Each column of pixels is stacked by what its cycles were spent on, so no short event is lost when zoomed out.
 * @type {(ctx: CanvasRenderingContext2D, stretches: Stretch[], band: Band) => void}
 */
export function drawStates(ctx, stretches, band) {
  const { left, width, top, height } = band;
  const shares = states.map(() => new Float64Array(width + 1));
  for (const stretch of stretches) {
    const [from, to] = pixelsOf(stretch, band);
    for (let x = Math.floor(from); x < to; ++x)
      shares[stretch.state][x] += Math.min(to, x + 1) - Math.max(from, x);
  }
  for (let x = 0; x < width; ++x) {
    let below = 0;
    shares.forEach((share, state) => {
      const [from, to] = [below, (below += share[x])].map((level) => Math.round(level * height));
      ctx.fillStyle = stateColours[state];
      ctx.fillRect(left + x, top + height - to, 1, to - from);
    });
  }
}

/** @type {(ctx: CanvasRenderingContext2D, stretches: Stretch[], band: Band, layers: Layer[]) => void} */
export function drawLayers(ctx, stretches, band, layers) {
  const { left, top, height } = band;
  const [fill, ink] = [themed("accent"), themed("ink")];
  Object.assign(ctx, {
    font: `11px ${Chart.defaults.font.family}`,
    textBaseline: "middle",
    textAlign: "left",
  });
  stretches.forEach((stretch, at) => {
    const [from, to] = pixelsOf(stretch, band).map(Math.round);
    if (to <= from) return;
    ctx.fillStyle = fill + (at % 2 ? "30" : "58");
    ctx.fillRect(left + from, top, to - from, height);
    const letters = Math.floor((to - from - 8) / 6.5);
    if (letters < 6) return;
    ctx.fillStyle = ink;
    ctx.fillText(
      shortened(layers[stretch.layer].name, letters),
      left + from + 4,
      top + height / 2,
      to - from - 8,
    );
  });
}

/** @type {(ctx: CanvasRenderingContext2D, stretch: Stretch, band: Band) => void} */
export function drawOutline(ctx, stretch, band) {
  const [from, to] = pixelsOf(stretch, band);
  if (to <= from) return;
  Object.assign(ctx, { strokeStyle: themed("ink"), lineWidth: 2 });
  ctx.strokeRect(band.left + from, band.top - 1, to - from, band.height + 2);
}
