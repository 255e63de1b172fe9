import { axis, plot } from "./charts.js";
import { themed } from "./colours.js";
import { box, card, colour, element, hint, pageData, startPage, stat } from "./dom.js";
import { bytes, grouped, percent, scaled, sum } from "./format.js";
import { table } from "./table.js";

/** @type {(error: number) => string} */
const signed = (error) => (error < 0 ? "−" : "+") + percent(Math.abs(error));

/** @type {(row: Prediction, value: number) => string} */
function amount({ unit }, value) {
  if (unit === "bytes") return bytes(value);
  return unit === "seconds" ? scaled(value, "s") : `${scaled(value)} cycles`;
}

/** The rows whose memory was measured too, with that in place of their time. @type {(rows: Prediction[]) => Prediction[]} */
const memoryRows = (rows) =>
  rows.flatMap((row) => {
    if (!row.total_bytes) return [];
    const { measured, predicted } = row.total_bytes;
    return { ...row, unit: "bytes", measured, predicted, error: predicted / measured - 1 };
  });

/** @type {(set: ValidatedSet) => HTMLElement} */
function headline({ name, provenance, time: errors, bound, within_bound: within, total_bytes: memory }) {
  const limit = bound === null ? "no bound" : `${within ? "within" : "past"} ${percent(bound)}`;
  const verdict = element("span", within ? "" : "badge bad", limit);
  const rest = `, ${provenance}${memory ? `; memory ${percent(memory.mean_error)}` : ""}`;
  return stat(name, name, percent(errors.mean_error), element("span", "", verdict, rest));
}

/** @type {(section: HTMLElement, rows: Prediction[]) => void} */
function addScatter(section, rows) {
  const values = rows.flatMap((row) => [row.measured, row.predicted]).filter((value) => value > 0);
  const min = 10 ** Math.floor(Math.log10(values.reduce((one, other) => Math.min(one, other))));
  const max = 10 ** Math.ceil(Math.log10(values.reduce((one, other) => Math.max(one, other)) * 1.001));
  /** @type {(row: Prediction) => string} */
  const group = (row) => (row.fits ? row.arch + (row.held_out ? ", held out" : "") : "does not fit");
  const groups = [...new Set(rows.map(group))].map((label, at) => ({
    label,
    data: rows
      .filter((row) => group(row) === label && row.predicted > 0)
      .map((row) => ({ x: row.measured, y: row.predicted, row })),
    backgroundColor: `${colour(at)}b0`,
    borderColor: colour(at),
    pointRadius: 3.5,
  }));
  const diagonal = {
    label: "exact",
    data: [min, max].map((value) => ({ x: value, y: value })),
    showLine: true,
    borderColor: themed("muted"),
    borderWidth: 1,
    pointRadius: 0,
    pointHitRadius: 0,
  };
  /** @type {(value: number) => string} */
  const format = (value) => (rows[0].unit === "bytes" ? scaled(value, "B") : amount(rows[0], value));
  const scale = { type: "logarithmic", min, max, grid: { display: false } };
  plot(section, 380, {
    type: "scatter",
    data: { datasets: [...groups, diagonal] },
    options: {
      plugins: {
        tooltip: {
          callbacks: {
            label: ({ datasetIndex, dataIndex }) => {
              const row = groups[datasetIndex]?.data[dataIndex].row;
              return row ? `${row.id}: ${signed(row.error)}` : "";
            },
          },
        },
      },
      scales: { x: axis("measured", format, scale), y: axis("predicted", format, scale) },
    },
  });
}

/** @type {(rows: Prediction[]) => HTMLElement} */
const worstFirst = (rows) =>
  table(
    rows,
    [
      { title: "row", value: (row) => row.id },
      { title: "measured", value: (row) => row.measured, show: (row) => amount(row, row.measured) },
      { title: "predicted", value: (row) => row.predicted, show: (row) => amount(row, row.predicted) },
      {
        title: "error",
        value: (row) => Math.abs(row.error),
        show: (row) => (row.fits || row.unit === "bytes" ? signed(row.error) : "does not fit"),
      },
    ],
    { sortBy: 3, filter: rows.length > 20 },
  );

/** @type {(label: string, errors: Errors | null) => string} */
const summary = (label, errors) =>
  errors ? `${label}: mean error ${percent(errors.mean_error)}, bias ${signed(errors.bias)}. ` : "";

/** @type {(main: HTMLElement, set: ValidatedSet, at: number) => void} */
function addSet(main, set, at) {
  const figures =
    summary("Time", set.time) +
    summary("Held out", set.held_out) +
    summary("A linear formula on those rows", set.baseline);
  const section = card(main, `set-${at}`, set.name, figures, 6);
  for (const unit of new Set(set.rows.map((row) => row.unit))) {
    addScatter(
      section,
      set.rows.filter((row) => row.unit === unit),
    );
  }
  if (set.source) section.append(hint(`Source: ${set.source}.`));
  section.append(hint(set.caveats));
  card(main, `rows-${at}`, "The worst rows first", "", 6).append(worstFirst(set.rows));
  if (!set.total_bytes) return;
  const rows = memoryRows(set.rows);
  addScatter(card(main, `memory-${at}`, `${set.name}: memory`, summary("Memory", set.total_bytes), 6), rows);
  card(main, `memory-rows-${at}`, "The worst rows first", "", 6).append(worstFirst(rows));
}

/** @type {(main: HTMLElement, fitted: Validation["fitted"][number], at: number) => void} */
function addFit(main, { file, keys }, at) {
  card(main, `fit-${at}`, file).append(
    table(keys, [
      { title: "key", value: (row) => row.key },
      { title: "was", value: (row) => row.before },
      { title: "fitted", value: (row) => row.after + (row.at_bound ? ", at its bound" : "") },
      { title: "95% interval", value: (row) => `${row.least} to ${row.most}` },
    ]),
  );
}

const { sets, fitted, warnings } = /** @type {Validation} */ (pageData());
const page = startPage("validate", "Predicted against measured", [
  `${grouped(sum(sets.map((set) => set.rows.length)))} rows`,
  "mean absolute error of each set",
  "a positive error is a prediction that is too slow or too large",
]);
page.append(box("stats", ...sets.map(headline)));
warnings.forEach((warning, at) => card(page, `warning-${at}`, "Warning", warning));
fitted.forEach((architecture, at) => addFit(page, architecture, at));
sets.forEach((set, at) => addSet(page, set, at));
