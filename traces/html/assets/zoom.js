import { box, button, element, onKeys } from "./dom.js";
import { clamped } from "./format.js";

/**
 * Lets the user zoom and move a chart's x axis, which runs from `-margin` to `last + margin`.
 * @param {import("./charts.js").Plot} chart
 * @param {{last: number, margin?: number, clicked?: (event: MouseEvent) => void}} options
 */
export function zoomable(chart, { last, margin = 0, clicked }) {
  const { canvas } = chart;
  const whole = last + 2 * margin;
  const start = 0 - margin;
  const view = { min: start, width: whole };
  const [from, to] = ["from", "to"].map((name) =>
    Object.assign(element("input"), { type: "number", name, min: 0, max: last }),
  );
  /** @type {(min: number, width: number) => void} */
  const show = (min, width) => {
    view.width = clamped(width, Math.min(4, whole), whole);
    view.min = clamped(min, start, last + margin - view.width);
    Object.assign(chart.options.scales?.x ?? {}, { min: view.min, max: view.min + view.width });
    from.value = String(Math.round(view.min + margin));
    to.value = String(Math.round(view.min + view.width - margin));
    chart.update();
  };
  /** @type {(factor: number, centre?: number) => void} */
  const zoom = (factor, centre = view.min + view.width / 2) =>
    show(centre - (centre - view.min) * factor, view.width * factor);
  /** @type {(event: MouseEvent) => number} */
  const under = (event) => chart.scales.x.getValueForPixel(event.offsetX) ?? 0;

  canvas.addEventListener(
    "wheel",
    (event) => {
      if (!event.ctrlKey && !event.metaKey) return; // A pinch on a touchpad also comes with Ctrl.
      event.preventDefault();
      zoom(Math.exp(event.deltaY / 400), under(event));
    },
    { passive: false },
  );
  let grabbed = { value: 0, pixel: 0 };
  /** @type {(event: MouseEvent) => boolean} */
  const isDrag = (event) => Math.abs(event.offsetX - grabbed.pixel) >= 4;
  canvas.addEventListener(
    "pointerdown",
    (event) => (grabbed = { value: under(event), pixel: event.offsetX }),
  );
  canvas.addEventListener("pointermove", (event) => {
    if (event.buttons !== 1 || !isDrag(event)) return;
    grabbed.pixel = Infinity;
    show(view.min + grabbed.value - under(event), view.width);
  });
  canvas.addEventListener("click", (event) => !isDrag(event) && clicked?.(event));
  for (const input of [from, to]) {
    input.addEventListener("change", () => {
      const width = Number(to.value) - Number(from.value) + 2 * margin;
      if (width > 0) show(Number(from.value) - margin, width);
    });
  }

  /** What the buttons and keys zoom towards, while it is in view. */
  let anchor = NaN;
  /** @type {(value: number) => boolean} */
  const inView = (value) => view.min <= value && value <= view.min + view.width;
  const [zoomIn, zoomOut] = [0.4, 2.5].map(
    (factor) => () => zoom(factor, inView(anchor) ? anchor : undefined),
  );
  const showAll = () => show(start, whole);
  onKeys(canvas, { "+": zoomIn, "=": zoomIn, "-": zoomOut, 0: showAll });
  showAll();
  return {
    controls: box(
      "controls zoom",
      button("Zoom in", zoomIn),
      button("Zoom out", zoomOut),
      button("All", showAll),
      element("label", "", "From", from),
      element("label", "", "to", to),
    ),
    /** Brings a value into view, or with a `width` to the middle of a view so wide. @type {(value: number, width?: number) => void} */
    reveal(value, width) {
      anchor = value;
      if (width === undefined && inView(value)) chart.draw();
      else show(value - (width ?? view.width) / 2, width ?? view.width);
    },
  };
}
