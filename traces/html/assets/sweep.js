import { axis, clear, plot } from "./charts.js";
import { box, button, card, colour, command, fact, hint, menu, pageData, startPage, stat } from "./dom.js";
import { figure, grouped, spaced, sum } from "./format.js";
import { drawFront } from "./front.js";
import { describe, titled, valuesOf } from "./points.js";
import { numberColumn, table } from "./table.js";

const sweep = /** @type {Sweep} */ (pageData());
const [goal] = sweep.objectives;

/** @type {(point: SweepPoint) => string} */
function standing(point) {
  if (point === sweep.points[sweep.models[point.model].winner ?? -1]) return "winner";
  if (point.pareto) return "Pareto front";
  return point.status === "ok" && !point.eligible ? "breaks a constraint" : spaced(point.status);
}

/** @type {(main: HTMLElement, model: Sweep["models"][number]) => void} */
function addWinner(main, { winner, upsets }) {
  if (winner === null) {
    card(main, "winner", "No winner", "No point fits and keeps the constraints.");
    return;
  }
  const point = sweep.points[winner];
  const names = new Set([...sweep.objectives, ...sweep.constraints].map((entry) => entry.figure)).add(
    "watts",
  );
  main.append(
    box(
      "stats",
      ...point.values.map((value, at) =>
        stat(sweep.keys[at], sweep.keys[at].replace(/^arch\./, ""), value, "of the winner"),
      ),
      ...[...names].map((name) =>
        stat(name, titled(name), figure(name, point.figures[name]), "of the winner"),
      ),
    ),
  );
  const verdict =
    upsets.length > 0
      ? "With one of these prices 30% higher or lower, another point wins."
      : "The winner survives 30% more or less in each price of area and energy.";
  const section = card(main, "winner", "If the estimates are wrong", verdict);
  if (upsets.length === 0) return;
  section.append(
    table(upsets, [
      { title: "price", value: ({ price, factor }) => `${spaced(price)} ${factor > 1 ? "+" : "−"}30%` },
      {
        title: "then the winner is",
        value: (upset) =>
          upset.winner === null ? "no point" : describe(sweep, sweep.points[upset.winner]).join(", "),
      },
    ]),
  );
}

/** @type {(pane: HTMLElement, point: SweepPoint) => void} */
function showPoint(pane, point) {
  const remarks = [standing(point), point.message, point.limit && `limited by ${point.limit}`];
  pane.replaceChildren(
    hint(remarks.filter(Boolean).join("; ")),
    ...point.values.map((value, at) => fact(sweep.keys[at], value)),
    ...Object.entries(point.figures).map(([name, value]) => fact(titled(name), figure(name, value))),
    command(point.command),
  );
}

/**
 * The plot, and beside it the chosen point. Returns the function that chooses one.
 * @type {(main: HTMLElement, points: SweepPoint[], winner?: SweepPoint) => (point: SweepPoint) => void}
 */
function addFront(main, points, winner) {
  const unplotted = points.filter((point) => Object.keys(point.figures).length === 0).length;
  const rest =
    unplotted > 0 ? ` ${unplotted} of the ${points.length} were skipped or failed; the table says why.` : "";
  const section = card(main, "pareto", "The Pareto front", `Choose a point for its command.${rest}`, 8);
  const details = card(main, "point", "The chosen point", "", 4).appendChild(box(""));
  const view = {
    x: sweep.objectives[1]?.figure ?? sweep.constraints[0]?.figure ?? "area_mm2",
    y: goal.figure,
    key: sweep.keys.length - 1,
  };
  let chosen = winner ?? points[0];
  /** @type {(point: SweepPoint) => void} */
  let ring;
  /** @param {SweepPoint} point */
  const choose = (point) => {
    chosen = point;
    ring(point);
    showPoint(details, point);
  };
  const pane = box("");
  /** @type {(change: object) => void} */
  const redraw = (change) => {
    ring = drawFront(pane, { sweep, points, winner, view: Object.assign(view, change), choose });
    choose(chosen);
  };
  const figures = [...new Set(points.flatMap((point) => Object.keys(point.figures)))];
  const names = figures.map(titled);
  const controls = box(
    "controls",
    menu("Up", names, figures.indexOf(view.y), (at) => redraw({ y: figures[at] })),
    menu("Across", names, figures.indexOf(view.x), (at) => redraw({ x: figures[at] })),
    menu("Colour", sweep.keys, view.key, (key) => redraw({ key })),
  );
  section.append(controls, pane);
  redraw({});
  return choose;
}

/** @type {(main: HTMLElement, points: SweepPoint[], key: number) => void} */
function addEffect(main, points, key) {
  const span = sweep.keys.length === 1 ? 12 : sweep.keys.length % 3 === 0 ? 4 : 6;
  const section = card(
    main,
    `effect-${key}`,
    `The effect of ${sweep.keys[key]}`,
    `On ${titled(goal.figure)}, over the values of the other keys.`,
    span,
  );
  const labels = valuesOf(points, key);
  /** @type {(keep: (point: SweepPoint) => boolean, reduce: (values: number[]) => number) => (number | null)[]} */
  const line = (keep, reduce) =>
    labels.map((label) => {
      const values = points
        .filter((point) => point.values[key] === label && keep(point))
        .map((point) => point.figures[goal.figure]);
      return values.length > 0 ? reduce(values) : null;
    });
  const best = line(
    (point) => point.eligible,
    (values) => values.reduce((one, other) => (goal.maximize === one > other ? one : other)),
  );
  const mean = line(
    (point) => point.status === "ok",
    (values) => sum(values) / values.length,
  );
  plot(section, 250, {
    type: "line",
    data: {
      labels,
      datasets: [
        {
          label: "best within the constraints",
          data: best,
          borderColor: colour(0),
          backgroundColor: colour(0),
          borderWidth: 2,
          pointRadius: 4,
        },
        {
          label: "mean of all that fit",
          data: mean,
          borderColor: colour(2),
          backgroundColor: colour(2),
          borderWidth: 1.5,
          borderDash: [4, 4],
        },
      ],
    },
    options: {
      scales: {
        x: { offset: true, grid: { display: false } },
        y: axis("", (value) => figure(goal.figure, value), { beginAtZero: true }),
      },
    },
  });
}

/** @type {(points: SweepPoint[], pick: (point: SweepPoint) => void) => HTMLElement} */
function pointTable(points, pick) {
  const judged = [...sweep.objectives, ...sweep.constraints].map((entry) => entry.figure);
  const shown = new Set([...judged, "samples_per_second", "area_mm2", "watts", "peak_tile_bytes"]);
  /** @type {import("./table.js").Column<SweepPoint>[]} */
  const columns = [
    ...sweep.keys.map((key, at) => ({
      title: key.replace(/^arch\./, ""),
      value: (/** @type {SweepPoint} */ point) => point.values[at],
    })),
    { title: "status", value: standing },
    ...[...shown].map((name) =>
      numberColumn(
        titled(name),
        (/** @type {SweepPoint} */ point) => point.figures[name] ?? NaN,
        (value) => figure(name, value),
      ),
    ),
    { title: "limited by", value: (point) => point.limit || point.message },
  ];
  return table(points, columns, { filter: true, pick });
}

/** @type {(main: HTMLElement, model: number) => void} */
function showModel(main, model) {
  const points = sweep.points.filter((point) => point.model === model);
  const { winner } = sweep.models[model];
  clear(main);
  addWinner(main, sweep.models[model]);
  const prices = /** @type {HTMLElement} */ (main.lastElementChild);
  const choose = addFront(main, points, sweep.points[winner ?? -1]);
  sweep.keys.forEach((_name, key) => addEffect(main, points, key));
  if (winner !== null) main.append(prices);
  const subtitle = "Choose a row for its command. A filter takes text, or bounds such as <600 and >=1 MiB.";
  card(main, "points", "All points", subtitle).append(
    pointTable(points, (point) => {
      choose(point);
      document.getElementById("point")?.scrollIntoView({ block: "nearest" });
    }),
  );
}

const facts = [
  `${grouped(sweep.points.length)} points`,
  ...sweep.objectives.map(
    (objective) => `${objective.maximize ? "maximize" : "minimize"} ${titled(objective.figure)}`,
  ),
  ...sweep.constraints.map(({ figure: name, min, max }) =>
    [
      titled(name),
      min === null ? "" : `≥ ${figure(name, min)}`,
      max === null ? "" : `≤ ${figure(name, max)}`,
    ].join(" "),
  ),
];
const hasTabs = sweep.models.length > 1;
const page = startPage("sweep", hasTabs ? sweep.sweep : `${sweep.sweep}: ${sweep.models[0].name}`, facts);
const sheet = box("sheet");
const tabs = sweep.models.map(({ name }, model) =>
  button(name, () => {
    tabs.forEach((tab, at) => (tab.ariaPressed = String(at === model)));
    showModel(sheet, model);
  }),
);
page.append(...(hasTabs ? [box("tabs", ...tabs)] : []), sheet);
tabs[0].click();
