import { axis, clear, drawRule, plot } from "./charts.js";
import { themed } from "./colours.js";
import { box, colour, symbol } from "./dom.js";
import { figure } from "./format.js";
import { describe, titled, valuesOf } from "./points.js";

/** @typedef {{x: string, y: string, key: number}} FrontView The figures on the axes, and the key that gives the colours. */

/** @type {(sweep: Sweep, view: FrontView) => {direction: "x" | "y", bound: number, label: string}[]} */
const boundsInView = ({ constraints }, view) =>
  /** @type {const} */ (["x", "y"]).flatMap((direction) =>
    constraints
      .filter((constraint) => constraint.figure === view[direction])
      .flatMap(({ min, max }) => [min ?? [], max ?? []].flat())
      .map((bound) => ({ direction, bound, label: `limit ${figure(view[direction], bound)}` })),
  );

/**
 * Plots a model's points, and returns the function that rings one of them.
 * @param {HTMLElement} pane
 * @param {{sweep: Sweep, points: SweepPoint[], winner?: SweepPoint, view: FrontView, choose: (point: SweepPoint) => void}} front
 * @returns {(point: SweepPoint) => void}
 */
export function drawFront(pane, { sweep, points, winner, view, choose }) {
  const { x, y, key } = view;
  const [ink, muted, bad] = ["ink", "muted", "bad"].map(themed);
  /** @type {(keep: (point: SweepPoint) => boolean) => {x: number, y: number, point: SweepPoint}[]} */
  const dots = (keep) =>
    points
      .filter((point) => x in point.figures && y in point.figures && keep(point))
      .map((point) => ({ x: point.figures[x], y: point.figures[y], point }))
      .sort((one, other) => one.x - other.x);
  const values = valuesOf(points, key);
  const groups = values.map((value, at) => {
    const data = dots((point) => point.status === "ok" && point.values[key] === value);
    return {
      label: values.length <= 16 ? value : "",
      data,
      borderColor: colour(at),
      borderWidth: 1.5,
      pointBackgroundColor: data.map(({ point }) => (point.eligible ? colour(at) : "transparent")),
      pointRadius: 5,
      pointHoverRadius: 6,
    };
  });
  const unfit = {
    data: dots((point) => point.status !== "ok"),
    pointStyle: /** @type {const} */ ("crossRot"),
    borderColor: muted,
    borderWidth: 1.5,
    pointRadius: 5,
  };
  /** Marks lie around a point, and hide nothing of it. @type {(radius: number, tint: string) => object} */
  const mark = (radius, tint) => ({
    pointRadius: radius,
    pointHoverRadius: radius,
    pointHitRadius: 0,
    borderWidth: 2,
    pointHoverBorderWidth: 2,
    borderColor: tint,
    backgroundColor: "transparent",
    clip: false,
  });
  const winning = {
    ...mark(16, themed("good")),
    pointStyle: /** @type {const} */ ("rectRot"),
    data: dots((point) => point === winner),
  };
  const chosen = { ...mark(9, ink), data: dots(() => false) };
  const line = {
    ...mark(0, muted),
    label: "Pareto front",
    showLine: true,
    data: dots((point) => point.pareto),
  };
  const datasets = [...groups, unfit, chosen, winning, line];
  const bounds = boundsInView(sweep, view);
  const symbols = [
    points.some((point) => point.status === "ok" && !point.eligible)
      ? symbol("hollow", muted, "breaks a constraint")
      : [],
    unfit.data.length > 0 ? symbol("cross", muted, "does not fit") : [],
    winner ? symbol("diamond", themed("good"), "winner") : [],
    symbol("ring", ink, "chosen"),
    bounds.map(({ label }) => symbol("dashed", bad, label)),
  ].flat();
  /** @type {import("chart.js").Plugin} */
  const rules = {
    id: "bounds",
    beforeDatasetsDraw: (chart) =>
      bounds.forEach(({ direction, bound }) => drawRule(chart, direction, bound, bad)),
  };
  /** @type {(direction: "x" | "y") => object} */
  const scale = (direction) => {
    const own = bounds.filter((entry) => entry.direction === direction).map(({ bound }) => bound);
    const reach = own.length > 0 ? { suggestedMin: Math.min(...own), suggestedMax: Math.max(...own) } : {};
    return axis(titled(view[direction]), (value) => figure(view[direction], value), {
      grace: "6%",
      ...reach,
    });
  };
  clear(pane);
  const chart = plot(
    pane.appendChild(box("")),
    420,
    {
      type: "scatter",
      data: { datasets },
      plugins: [rules],
      options: {
        plugins: {
          tooltip: {
            filter: (_item, at) => at === 0,
            caretPadding: 18,
            callbacks: {
              label: ({ datasetIndex, dataIndex }) =>
                describe(sweep, datasets[datasetIndex].data[dataIndex].point),
            },
          },
        },
        scales: { x: scale("x"), y: scale("y") },
      },
    },
    { symbols, pick: ({ datasetIndex, index }) => choose(datasets[datasetIndex].data[index].point) },
  );
  return (point) => {
    chosen.data = dots((other) => other === point);
    chart.update();
  };
}
