import { axis, byteAxis, plot } from "./charts.js";
import { box, card, colour, element, fitBadge, pageData, startPage, stat, swatch } from "./dom.js";
import { bytes, figure, grouped, scaled, shortened, spaced } from "./format.js";
import { table } from "./table.js";

/** @typedef {(name: string, value: number) => string} Format */

/** @type {(row: ComparedFigure) => string} */
const times = (row) => (row.ratio === null ? "–" : `${row.ratio.toFixed(2)} ×`);

/** @type {(row: ComparedFigure) => number} */
const difference = (row) => (row.b ?? 0) - (row.a ?? 0);

/** @type {(title: string, rows: ComparedFigure[], format: Format, filter?: boolean) => HTMLElement} */
function pairTable(title, rows, format, filter = false) {
  /** @type {(side: "a" | "b") => import("./table.js").Column<ComparedFigure>} */
  const column = (side) => ({
    title: side.toUpperCase(),
    value: (row) => row[side] ?? NaN,
    show: (row) => (row[side] === null ? "–" : format(row.name, row[side] ?? 0)),
  });
  const name = { title, value: (/** @type {ComparedFigure} */ row) => row.name };
  return table(
    rows,
    [name, column("a"), column("b"), { title: "B / A", value: (row) => row.ratio ?? NaN, show: times }],
    { filter },
  );
}

/** A long name's scope and its last part. @type {(name: string, letters: number) => string[]} */
function inTwoLines(name, letters) {
  if (name.length <= letters) return [name];
  const end = name.lastIndexOf("/") + 1 || name.length - letters;
  return [name.slice(0, end), name.slice(end)].map((part) => shortened(part, letters));
}

/** @type {(section: HTMLElement, rows: ComparedFigure[], label: (name: string) => string, format: (value: number) => string, height: number) => void} */
function pairedBars(section, rows, label, format, height) {
  const shown = rows.filter((row) => row.a || row.b);
  const datasets = /** @type {const} */ (["a", "b"]).map((side, at) => ({
    label: side.toUpperCase(),
    data: shown.map((row) => row[side] ?? 0),
    backgroundColor: colour(at),
    borderRadius: 2,
    maxBarThickness: 22,
  }));
  plot(section, height, {
    type: "bar",
    data: { labels: shown.map((row) => label(row.name)), datasets },
    options: {
      indexAxis: "y",
      plugins: {
        tooltip: { callbacks: { label: ({ dataset, parsed }) => `${dataset.label}: ${format(parsed.x)}` } },
      },
      scales: {
        x: format === bytes ? byteAxis(Math.max(...datasets.flatMap(({ data }) => data))) : axis("", format),
        y: {
          grid: { display: false },
          ticks: {
            autoSkip: false,
            callback(_value, at) {
              return inTwoLines(label(shown[at].name), Math.floor(this.chart.width / 19));
            },
          },
        },
      },
    },
  });
}

/** @type {(totals: ComparedFigure[]) => HTMLElement} */
function changes(totals) {
  const labels = {
    samples_per_second: "Samples a second",
    seconds: "One step",
    "memory.peak_tile_bytes": "Fullest tile",
    energy_joules: "Energy, estimated",
    area_mm2: "Area, estimated",
  };
  const stats = Object.entries(labels).map(([key, label]) => {
    const row = totals.find(({ name }) => name === key);
    return row
      ? stat(key, label, times(row), `${figure(key, row.a ?? 0)} → ${figure(key, row.b ?? 0)}`)
      : null;
  });
  return box("stats", ...stats);
}

const { a, b, totals, memory, layers, values } = /** @type {Comparison} */ (pageData());
const page = startPage("compare", `${a.path} and ${b.path}`, ["each ratio is B over A"]);
page.append(changes(totals));
[a, b].forEach((run, at) => {
  const title = swatch(colour(at), element("b", "", `${run.model} on ${run.arch}`));
  card(page, `run-${"ab"[at]}`, `${"AB"[at]}: ${run.path}`, "", 6).append(
    box("line", title, fitBadge(run.fits)),
    element("p", "hint", run.settings),
  );
});
if (values.length > 0) {
  /** @type {(key: "largest_difference" | "relative_error" | "same_argmax") => import("./table.js").Column<ComparedTensor>} */
  const column = (key) => ({
    title: spaced(key),
    value: (row) => row[key] ?? Infinity,
    show: (row) => row[key]?.toPrecision(4) ?? "not finite",
  });
  const columns = [column("largest_difference"), column("relative_error"), column("same_argmax")];
  card(page, "values", "Fetched tensors").append(
    table(values, [{ title: "tensor", value: (row) => row.name }, ...columns]),
  );
}
const parts = totals.filter(({ name }) => name.startsWith("cycles."));
pairedBars(card(page, "cycles", "Cycles", "", 6), parts, (name) => name.replace("cycles.", ""), scaled, 320);
pairedBars(card(page, "memory", "The fullest tile", "", 6), memory, spaced, bytes, 320);
const byChange = [...layers].sort((one, other) => Math.abs(difference(other)) - Math.abs(difference(one)));
const changed = byChange.filter((layer) => layer.a !== layer.b);
if (changed.length === 0) {
  card(page, "changed", "No layer changed", "Each takes the same cycles in both runs.", 6);
} else {
  const subtitle = `${grouped(changed.length)} of ${grouped(layers.length)} changed.`;
  const section = card(page, "changed", "The layers whose cycles differ most", subtitle, 6);
  pairedBars(section, changed.slice(0, 12), String, scaled, 410);
}
card(page, "layers", "Cycles of every layer", "", 6).append(
  pairTable("layer", byChange, (_name, value) => grouped(value), true),
);
card(page, "totals", "Totals").append(
  pairTable("figure", totals, (name, value) =>
    name.startsWith("cycles.") ? grouped(value) : figure(name, value),
  ),
);
