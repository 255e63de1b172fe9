import { themed } from "./colours.js";
import { box, element, onKeys, symbol } from "./dom.js";
import { bytes, clamped } from "./format.js";

/** @typedef {import("chart.js").Chart} Plot */
/** @typedef {import("chart.js").ChartConfiguration} PlotConfig */
/** @typedef {{datasetIndex: number, index: number}} Place */

Object.assign(Chart.defaults, {
  animation: false,
  maintainAspectRatio: false,
  color: themed("muted"),
  borderColor: themed("rule"),
});
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
// Legends are elements, which wrap and which a screen reader finds.
Chart.defaults.plugins.legend.display = false;

/** A chart that paints itself, or handles its own keys. @type {(parent: HTMLElement, height: number, config: PlotConfig) => Plot} */
export function barePlot(parent, height, config) {
  const canvas = element("canvas");
  canvas.role = "application";
  canvas.ariaLabel = parent.closest("section")?.querySelector("h2")?.textContent ?? "";
  parent.appendChild(box("plot", canvas)).style.height = `${height}px`;
  return new Chart(canvas, config);
}

/** A legend's entry for each labelled dataset, in the shape that it is drawn in. @type {(config: PlotConfig) => HTMLElement[]} */
function datasetSymbols({ type, data }) {
  return /** @type {import("chart.js").ChartDataset<"line">[]} */ (data.datasets).flatMap((dataset) => {
    if (!dataset.label || dataset.data.length === 0) return [];
    if (type === "bar") return symbol("square", String(dataset.backgroundColor), dataset.label);
    const isLine = dataset.showLine ?? type === "line";
    const shape = !isLine ? "dot" : dataset.borderDash ? "dashed" : "line";
    return symbol(shape, String(dataset.borderColor), dataset.label);
  });
}

/** The arrows show one point's tooltip after the other. @type {(chart: Plot, pick?: (place: Place) => void) => void} */
function walkPoints(chart, pick) {
  const places = /** @type {import("chart.js").ChartDataset<"line">[]} */ (chart.data.datasets).flatMap(
    ({ data, pointHitRadius }, datasetIndex) =>
      pointHitRadius === 0
        ? []
        : data.flatMap((item, index) => (item === null ? [] : { datasetIndex, index })),
  );
  let at = -1;
  /** @type {(active: Place[]) => void} */
  const show = (active) => {
    chart.setActiveElements(active);
    chart.tooltip?.setActiveElements(active, { x: 0, y: 0 });
    chart.update();
  };
  /** @type {(to: number) => void} */
  const go = (to) => {
    if (places.length === 0) return;
    at = clamped(to, 0, places.length - 1);
    pick?.(places[at]);
    show([places[at]]);
  };
  onKeys(chart.canvas, {
    ArrowRight: () => go(at + 1),
    ArrowLeft: () => go(at - 1),
    Home: () => go(0),
    End: () => go(places.length),
  });
  chart.canvas.addEventListener("blur", () => chart.ctx && show([]));
}

/**
 * A chart with a legend. A dataset whose `pointHitRadius` is 0 is a guide, and has no points to visit.
 * @type {(parent: HTMLElement, height: number, config: PlotConfig, more?: {symbols?: HTMLElement[], pick?: (place: Place) => void}) => Plot}
 */
export function plot(parent, height, config, { symbols = [], pick } = {}) {
  const legend = box("legend centred", ...datasetSymbols(config), ...symbols);
  const chart = barePlot(parent, height, config);
  parent.append(legend);
  walkPoints(chart, pick);
  chart.canvas.addEventListener("click", (event) => {
    const [hit] = chart.getElementsAtEventForMode(event, "nearest", { intersect: true }, false);
    if (hit) pick?.(hit);
  });
  return chart;
}

/** Empties an element that may hold charts. @type {(parent: HTMLElement) => void} */
export function clear(parent) {
  for (const canvas of parent.querySelectorAll("canvas")) Chart.getChart(canvas)?.destroy();
  parent.replaceChildren();
}

/**
 * The options of a numeric axis. A logarithmic one is labelled at the powers of ten.
 * @type {(title: string, format: (value: number) => string, more?: object) => object}
 */
export function axis(title, format, more = {}) {
  const logarithmic = "type" in more && more.type === "logarithmic";
  /** @type {(value: number) => string | null} */
  const callback = (value) =>
    logarithmic && !value.toExponential(3).startsWith("1.000") ? null : format(value);
  const ticks = { callback, maxRotation: 0, includeBounds: false, autoSkipPadding: 16 };
  return { type: "linear", title: { display: title !== "", text: title }, ticks, ...more };
}

/** An axis from 0 to at least `top`, with round binary ticks. @type {(top: number) => object} */
export function byteAxis(top) {
  const stepSize = 2 ** Math.ceil(Math.log2(Math.max(9, top) / 9));
  const options = axis("", bytes, { min: 0, max: Math.ceil(top / stepSize) * stepSize });
  Object.assign(/** @type {{ticks: object}} */ (options).ticks, { stepSize });
  return options;
}

/** An axis of whole numbers, with round ticks wherever it starts and ends. @type {(title: string, format: (value: number) => string) => object} */
export const countAxis = (title, format) =>
  axis(title, format, {
    bounds: "data",
    /** @param {import("chart.js").Scale} scale */
    afterBuildTicks(scale) {
      const least = Math.max(1, ((scale.max - scale.min) * 100) / scale.chart.width);
      const power = 10 ** Math.floor(Math.log10(least));
      const stride = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
      scale.ticks = [];
      for (let value = Math.ceil(scale.min / stride) * stride + 0; value <= scale.max; value += stride)
        scale.ticks.push({ value });
    },
  });

/**
 * Draws a dashed line across the chart. Its label belongs in the legend, where it hides no data.
 * @type {(chart: Plot, direction: "x" | "y", value: number, tint: string) => void}
 */
export function drawRule({ ctx, chartArea: { left, right, top, bottom }, scales }, direction, value, tint) {
  const { min, max } = scales[direction];
  if (value < min || value > max) return;
  const at = scales[direction].getPixelForValue(value);
  ctx.save();
  Object.assign(ctx, { strokeStyle: tint, lineWidth: 1.5 }).setLineDash([5, 4]);
  ctx.beginPath();
  ctx.moveTo(direction === "x" ? at : left, direction === "x" ? top : at);
  ctx.lineTo(direction === "x" ? at : right, direction === "x" ? bottom : at);
  ctx.stroke();
  ctx.restore();
}
