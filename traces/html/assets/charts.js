import { box, button, element } from "./dom.js";
import { bytes } from "./format.js";

/** @typedef {import("chart.js").Chart} Plot */
/** @typedef {{x: number, y: number}} XY */

/** A colour of the style sheet. @type {(name: string) => string} */
export const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

Object.assign(Chart.defaults, {
  animation: false,
  maintainAspectRatio: false,
  color: themed("muted"),
  borderColor: themed("rule"),
});
Chart.defaults.font.family = getComputedStyle(document.body).fontFamily;
Chart.defaults.plugins.legend.position = "bottom";
Object.assign(Chart.defaults.plugins.legend.labels, { boxWidth: 10, boxHeight: 10 });

/** @type {(parent: HTMLElement, height: number, config: import("chart.js").ChartConfiguration) => Plot} */
export function plot(parent, height, config) {
  const canvas = element("canvas");
  parent.appendChild(box("plot", canvas)).style.height = `${height}px`;
  return new Chart(canvas, config);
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

/** An axis from 0 to at least `top`, with round binary ticks. @type {(top: number, more?: object) => object} */
export function byteAxis(top, more = {}) {
  const stepSize = 2 ** Math.ceil(Math.log2(Math.max(9, top) / 9));
  const options = axis("", bytes, { min: 0, max: Math.ceil(top / stepSize) * stepSize, ...more });
  Object.assign(/** @type {{ticks: object}} */ (options).ticks, { stepSize });
  return options;
}

/**
 * Draws a dashed, labelled line across the chart, at the value that `where` gives.
 * @type {(direction: "x" | "y", where: () => number, label: string, tint: string) => import("chart.js").Plugin}
 */
export const marker = (direction, where, label, tint) => ({
  id: `marker ${direction} ${label}`,
  afterDatasetsDraw({ ctx, chartArea: { left, right, top, bottom }, scales }) {
    const { min, max } = scales[direction];
    if (where() < min || where() > max) return;
    const at = scales[direction].getPixelForValue(where());
    const [x, y] = direction === "x" ? [at, top] : [right, at];
    ctx.save();
    Object.assign(ctx, {
      strokeStyle: tint,
      fillStyle: tint,
      lineWidth: 1.5,
      textAlign: "right",
      textBaseline: "top",
    });
    ctx.font = `12px ${Chart.defaults.font.family}`;
    ctx.setLineDash([5, 4]);
    ctx.beginPath();
    ctx.moveTo(x, y);
    ctx.lineTo(direction === "x" ? x : left, direction === "x" ? bottom : y);
    ctx.stroke();
    // The label may lie over data, or just above the axis.
    const labelTop = y + 22 > bottom ? y - 19 : y + 3;
    const width = ctx.measureText(label).width + 8;
    ctx.fillStyle = themed("card");
    if (label !== "") ctx.fillRect(x - 2 - width, labelTop, width, 16);
    ctx.fillStyle = tint;
    ctx.fillText(label, x - 6, labelTop + 2);
    ctx.restore();
  },
});

/**
 * Lets the user zoom and move the x axis within 0 to `end`, and returns buttons that do so too.
 * @param {Plot} chart
 * @param {number} end
 * @param {{moved?: (min: number, max: number) => void, clicked?: (x: number) => void}} listeners
 */
export function zoomable(chart, end, { moved, clicked } = {}) {
  const { canvas } = chart;
  /** @type {(min: number, width: number) => void} */
  const show = (min, width) => {
    const span = Math.min(end, Math.max(width, 4));
    const from = Math.min(Math.max(min, 0), end - span);
    Object.assign(chart.options.scales?.x ?? {}, { min: from, max: from + span });
    moved?.(from, from + span);
    chart.update();
  };
  const view = () => ({ min: chart.scales.x.min, width: chart.scales.x.max - chart.scales.x.min });
  /** @type {(event: MouseEvent) => number} */
  const under = (event) => chart.scales.x.getValueForPixel(event.offsetX) ?? 0;
  /** @type {(factor: number, centre?: number) => void} */
  const zoom = (factor, centre = view().min + view().width / 2) =>
    show(centre - (centre - view().min) * factor, view().width * factor);

  canvas.addEventListener(
    "wheel",
    (event) => {
      if (event.deltaY > 0 && view().width >= end) return; // The page scrolls on.
      event.preventDefault();
      zoom(Math.exp(event.deltaY / 400), under(event));
    },
    { passive: false },
  );
  let grabbed = { value: 0, pixel: 0 };
  canvas.addEventListener(
    "pointerdown",
    (event) => (grabbed = { value: under(event), pixel: event.offsetX }),
  );
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons === 1) show(view().min + grabbed.value - under(event), view().width);
  });
  canvas.addEventListener("click", (event) => {
    if (Math.abs(event.offsetX - grabbed.pixel) < 4 && event.offsetY <= chart.chartArea.bottom)
      clicked?.(under(event));
  });
  show(0, end);
  return box(
    "controls zoom",
    button("Zoom in", () => zoom(0.4)),
    button("Zoom out", () => zoom(2.5)),
    button("All", () => show(0, end)),
  );
}
