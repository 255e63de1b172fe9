import { axis, clear, marker, plot, themed } from "./charts.js";
import { box, button, card, colour, command, element, menu, pageData, startPage, stat } from "./dom.js";
import { figure, grouped, spaced, sum } from "./format.js";
import { table } from "./table.js";

const sweep = /** @type {Sweep} */ (pageData());
const [goal] = sweep.objectives;
const figureNames = Object.keys(sweep.points.find((point) => point.status === "ok")?.figures ?? {});

/** @type {Record<string, string>} */
const estimates = {
  area_mm2: "estimated area",
  energy_joules: "estimated energy",
  watts: "estimated power",
  samples_per_joule: "estimated samples per joule",
};

/** @type {(figure: string) => string} */
const titled = (name) => estimates[name] ?? spaced(name);

/** @type {(point: SweepPoint) => string} */
const describe = (point) => point.values.map((value, at) => `${sweep.keys[at]}=${value}`).join(", ");

/** @type {(point: SweepPoint) => string} */
function standing(point) {
  if (point.pareto) return "Pareto front";
  return point.status === "ok" && !point.eligible ? "breaks a constraint" : spaced(point.status);
}

/** In the order of the sweep file. @type {(points: SweepPoint[], key: number) => string[]} */
const valuesOf = (points, key) => [...new Set(points.map((point) => point.values[key]))];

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
        value: (upset) => (upset.winner === null ? "no point" : describe(sweep.points[upset.winner])),
      },
    ]),
  );
}

/** @type {(pane: HTMLElement, points: SweepPoint[], view: {x: string, y: string, key: number}, choose: (point: SweepPoint) => void) => void} */
function drawFront(pane, points, { x, y, key }, choose) {
  /** @type {(keep: (point: SweepPoint) => boolean) => {x: number, y: number, point: SweepPoint}[]} */
  const dots = (keep) =>
    points
      .filter((point) => x in point.figures && keep(point))
      .map((point) => ({ x: point.figures[x], y: point.figures[y], point }))
      .sort((one, other) => one.x - other.x);
  const values = valuesOf(points, key);
  const groups = values.map((value, at) => {
    const data = dots((point) => point.status === "ok" && point.values[key] === value);
    const pointBackgroundColor = data.map(({ point }) => colour(at) + (point.eligible ? "" : "30"));
    return {
      label: value,
      data,
      backgroundColor: colour(at),
      borderColor: colour(at),
      pointBackgroundColor,
      pointRadius: 5,
      pointHoverRadius: 7,
    };
  });
  const datasets = [
    ...groups,
    {
      label: "Pareto front",
      data: dots((point) => point.pareto),
      showLine: true,
      borderColor: themed("ink"),
      borderWidth: 1.5,
      backgroundColor: "transparent",
      pointRadius: 8,
      pointHoverRadius: 9,
    },
    {
      label: "does not fit",
      data: dots((point) => point.status !== "ok"),
      pointStyle: /** @type {const} */ ("crossRot"),
      borderColor: themed("muted"),
      pointRadius: 4,
    },
  ];
  const bounds = /** @type {const} */ (["x", "y"]).flatMap((direction) =>
    sweep.constraints
      .filter((constraint) => constraint.figure === { x, y }[direction])
      .flatMap(({ figure: name, min, max }) =>
        [min, max].flatMap((bound) =>
          bound === null ? [] : marker(direction, () => bound, `limit ${figure(name, bound)}`, themed("bad")),
        ),
      ),
  );
  clear(pane);
  plot(pane, 420, {
    type: "scatter",
    data: { datasets },
    plugins: bounds,
    options: {
      onClick: (_event, [hit]) => hit && choose(datasets[hit.datasetIndex].data[hit.index].point),
      plugins: {
        legend: { display: values.length <= 16 },
        tooltip: {
          filter: (_item, at) => at === 0,
          callbacks: {
            label: ({ datasetIndex, dataIndex }) => describe(datasets[datasetIndex].data[dataIndex].point),
          },
        },
      },
      scales: {
        x: axis(titled(x), (value) => figure(x, value)),
        y: axis(titled(y), (value) => figure(y, value)),
      },
    },
  });
}

/** @type {(main: HTMLElement, points: SweepPoint[], choose: (point: SweepPoint) => void) => void} */
function addFront(main, points, choose) {
  const section = card(
    main,
    "pareto",
    "The Pareto front",
    "Click a point for its command. Pale points break a constraint.",
    8,
  );
  const view = {
    x: sweep.objectives[1]?.figure ?? sweep.constraints[0]?.figure ?? "area_mm2",
    y: goal.figure,
    key: sweep.keys.length - 1,
  };
  const pane = box("");
  /** @type {(change: object) => void} */
  const redraw = (change) => drawFront(pane, points, Object.assign(view, change), choose);
  const names = figureNames.map(titled);
  const controls = box(
    "controls",
    menu("Up", names, figureNames.indexOf(view.y), (at) => redraw({ y: figureNames[at] })),
    menu("Across", names, figureNames.indexOf(view.x), (at) => redraw({ x: figureNames[at] })),
    menu("Colour", sweep.keys, view.key, (key) => redraw({ key })),
  );
  section.append(controls, pane);
  redraw({});
}

/** @type {(pane: HTMLElement, point: SweepPoint) => void} */
function showPoint(pane, point) {
  /** @type {(name: string, value: string) => HTMLElement} */
  const row = (name, value) => box("line fact", name, element("b", "", value));
  pane.replaceChildren(
    element(
      "p",
      "hint",
      [standing(point), point.message, point.limit && `limited by ${point.limit}`].filter(Boolean).join("; "),
    ),
    ...point.values.map((value, at) => row(sweep.keys[at], value)),
    ...Object.entries(point.figures).map(([name, value]) => row(titled(name), figure(name, value))),
    command(point.command),
  );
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
  const shown = new Set([goal.figure, "samples_per_second", "area_mm2", "watts", "peak_tile_bytes"]);
  /** @type {import("./table.js").Column<SweepPoint>[]} */
  const columns = [
    ...sweep.keys.map((title, at) => ({
      title,
      value: (/** @type {SweepPoint} */ point) => point.values[at],
    })),
    { title: "status", value: standing },
    ...[...shown].map((name) => ({
      title: titled(name),
      value: (/** @type {SweepPoint} */ point) => point.figures[name] ?? -1,
      show: (/** @type {SweepPoint} */ point) =>
        name in point.figures ? figure(name, point.figures[name]) : "–",
    })),
    { title: "limited by", value: (point) => point.limit || point.message },
  ];
  return table(points, columns, { filter: true, pick });
}

/** @type {(main: HTMLElement, model: number) => void} */
function showModel(main, model) {
  const points = sweep.points.filter((point) => point.model === model);
  const { winner } = sweep.models[model];
  const pane = box("");
  clear(main);
  if (sweep.models.length > 1) {
    const tabs = sweep.models.map(({ name }, at) =>
      Object.assign(
        button(name, () => showModel(main, at)),
        { disabled: at === model },
      ),
    );
    main.append(box("tabs", ...tabs));
  }
  addWinner(main, sweep.models[model]);
  const prices = /** @type {HTMLElement} */ (main.lastElementChild);
  addFront(main, points, (point) => showPoint(pane, point));
  card(main, "point", "The chosen point", "", 4).append(pane);
  showPoint(pane, winner === null ? points[0] : sweep.points[winner]);
  sweep.keys.forEach((_name, key) => addEffect(main, points, key));
  if (winner !== null) main.append(prices);
  card(main, "points", "All points", "Click a row for its command.").append(
    pointTable(points, (point) => {
      showPoint(pane, point);
      pane.scrollIntoView({ block: "nearest" });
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
showModel(
  startPage(
    "sweep",
    sweep.models.length > 1 ? sweep.sweep : `${sweep.sweep}: ${sweep.models[0].name}`,
    facts,
  ),
  0,
);
