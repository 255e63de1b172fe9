import { barePlot, byteAxis, countAxis, drawRule } from "./charts.js";
import { categoryColours, restColour, themed } from "./colours.js";
import { box, button, onKeys, readoutLine, swatch, symbol } from "./dom.js";
import { argmax, bytes, clamped, grouped, spaced, sum } from "./format.js";
import { zoomable } from "./zoom.js";

/** @typedef {{name: string, tint: string, values: number[]}} Series */

/** Narrower columns are hard to click. */
const leastColumnPixels = 4;

/** The categories that hold anything, and what is left of the total. @type {(columns: Columns, rest: string) => Series[]} */
export function seriesOf(columns, rest) {
  const known = Object.entries(categoryColours)
    .filter(([name]) => name in columns)
    .map(([name, tint]) => ({ name: spaced(name), tint, values: columns[name] }));
  const values = columns.total.map((total, at) => total - sum(known.map((series) => series.values[at])));
  return [...known, { name: rest, tint: restColour, values }].filter((series) =>
    series.values.some((value) => value > 0),
  );
}

/**
 * The columns in view, with their pixels. Where items outnumber the columns, each shows the fullest of a few.
 * @type {(chart: import("./charts.js").Plot, totals: number[]) => {left: number, right: number, item: number}[]}
 */
function columnsInView({ scales: { x }, chartArea }, totals) {
  const group = Math.ceil(((x.max - x.min) * leastColumnPixels) / Math.max(1, chartArea.width));
  const [start, end] = [Math.round(x.min), Math.min(totals.length, Math.ceil(x.max + 0.5))];
  /** @type {(item: number) => number} */
  const edge = (item) => Math.round(clamped(x.getPixelForValue(item - 0.5), chartArea.left, chartArea.right));
  const columns = [];
  for (let next = start - (start % group); next < end; next += group) {
    const [from, to] = [Math.max(next, start), Math.min(next + group, end)];
    columns.push({ left: edge(from), right: edge(to), item: from + argmax(totals.slice(from, to)) });
  }
  return columns;
}

/** @type {(chart: import("./charts.js").Plot, series: Series[], totals: number[]) => void} */
function drawColumns(chart, series, totals) {
  /** @type {(value: number) => number} */
  const level = (value) => Math.round(chart.scales.y.getPixelForValue(value));
  for (const { left, right, item } of columnsInView(chart, totals)) {
    let below = 0;
    for (const { tint, values } of series) {
      const top = level(below + values[item]);
      chart.ctx.fillStyle = tint;
      chart.ctx.fillRect(left, top, right - left, level(below) - top);
      below += values[item];
    }
  }
}

/**
 * Bytes stacked by category, with a column for each item: a step or a tile. Returns the function that
 * chooses an item.
 * @param {HTMLElement} parent
 * @param {{noun: string, series: Series[], totals: number[], capacity: number, name: (item: number) => string, onChoice: (item: number) => void}} stack
 */
export function stackedBytes(parent, { noun, series, totals, capacity, name, onChoice }) {
  const peak = argmax(totals);
  const fullest = totals[peak] ?? 0;
  const last = Math.max(0, totals.length - 1);
  let chosen = peak;
  // A far larger capacity would leave nothing of the bytes to see.
  const showsCapacity = capacity < 8 * fullest;
  /** @type {import("chart.js").Plugin} */
  const painter = {
    id: "columns",
    afterDraw(chart) {
      drawColumns(chart, series, totals);
      if (showsCapacity) drawRule(chart, "y", capacity, themed("bad"));
      drawRule(chart, "x", chosen, themed("ink"));
    },
  };
  const controls = parent.appendChild(box(""));
  const chart = barePlot(parent, 300, {
    type: "scatter",
    data: { datasets: [] },
    plugins: [painter],
    options: {
      events: [],
      scales: {
        x: countAxis(noun, grouped),
        y: byteAxis(1.04 * Math.max(fullest, showsCapacity ? capacity : 0)),
      },
    },
  });

  const readout = readoutLine();
  /** @type {(item: number | undefined) => void} */
  const tell = (item) =>
    readout.replaceChildren(item === undefined ? "" : `${name(item)}: ${bytes(totals[item] ?? 0)}`);
  /** @type {(event: MouseEvent) => number | undefined} */
  const itemUnder = ({ offsetX, offsetY }) =>
    offsetY > chart.chartArea.bottom
      ? undefined
      : columnsInView(chart, totals).find(({ left, right }) => left <= offsetX && offsetX < right)?.item;
  /** @type {(item: number, width?: number) => void} */
  const choose = (item, width) => {
    chosen = clamped(item, 0, last);
    zoom.reveal(chosen, width);
    onChoice(chosen);
  };
  const zoom = zoomable(chart, { last, margin: 0.5, clicked: (event) => choose(itemUnder(event) ?? chosen) });
  /** @type {(item: () => number) => () => void} */
  const goTo = (item) => () => {
    choose(item());
    tell(chosen);
  };
  onKeys(chart.canvas, {
    ArrowLeft: goTo(() => chosen - 1),
    ArrowRight: goTo(() => chosen + 1),
    Home: goTo(() => 0),
    End: goTo(() => last),
  });
  chart.canvas.addEventListener("pointermove", (event) => tell(itemUnder(event)));
  chart.canvas.addEventListener("pointerleave", () => tell(undefined));
  zoom.controls.append(button("Go to the peak", () => choose(peak, 40)));
  controls.replaceWith(zoom.controls);
  const legend = box(
    "legend centred",
    ...series.map((part) => swatch(part.tint, part.name)),
    showsCapacity ? symbol("dashed", themed("bad"), `capacity ${bytes(capacity)}`) : null,
    symbol("dashed", themed("ink"), `chosen ${noun}`),
  );
  parent.append(legend, readout);
  return choose;
}
