import { axis, plot } from "./charts.js";
import { themed } from "./colours.js";
import { bar, card, colour, hint } from "./dom.js";
import { bytes, percent, ratio, scaled, shortened, sum } from "./format.js";
import { table } from "./table.js";

/** @type {(main: HTMLElement, data: RunData) => void} */
export function addRoofline(main, data) {
  const { report } = data;
  const viaMain = report.traffic.main_bytes > 0;
  const path = viaMain ? "main memory" : "the exchange";
  const section = card(
    main,
    "roofline",
    "Roofline",
    `Each layer on its chip, against the bandwidth of ${path}. A larger dot takes more cycles.${viaMain ? " One above the roof had its data fetched during earlier layers." : ""}`,
    7,
  );
  const peak = report.peak_flops_per_second / report.chips;
  const bandwidth = (viaMain ? data.main_bytes_per_second : data.exchange_bytes_per_second) / report.chips;
  const dots = report.layers
    .map((layer) => ({
      layer,
      x: ratio(layer.flops, viaMain ? layer.main_bytes : layer.exchange_bytes),
      y: ratio(layer.flops / report.pod.replicas, layer.cycles) * report.clock_hertz,
    }))
    .filter(({ x, y }) => x > 0 && y > 0);
  const ridge = peak / bandwidth;
  const min = dots.reduce((least, { x }) => Math.min(least, x), ridge / 4) / 2;
  const max = dots.reduce((most, { x }) => Math.max(most, x), ridge * 4) * 2;
  const roof = [
    { x: min, y: min * bandwidth },
    { x: ridge, y: peak },
    { x: max, y: peak },
  ];
  const radii = dots.map(({ layer }) =>
    Math.min(14, 3 + 24 * Math.sqrt(ratio(layer.cycles, report.cycles.total))),
  );
  plot(section, 330, {
    type: "scatter",
    data: {
      datasets: [
        {
          label: "layers",
          data: dots,
          backgroundColor: `${colour(0)}70`,
          borderColor: colour(0),
          pointRadius: radii,
          pointHoverRadius: radii,
        },
        {
          label: `roof: ${scaled(bandwidth, "B/s")}, ${scaled(peak, "FLOP/s")}`,
          data: roof,
          showLine: true,
          pointRadius: 0,
          pointHitRadius: 0,
          borderWidth: 2,
          borderColor: themed("ink"),
        },
      ],
    },
    options: {
      plugins: {
        tooltip: {
          filter: ({ datasetIndex }) => datasetIndex === 0,
          callbacks: {
            label: ({ dataIndex }) =>
              `${shortened(dots[dataIndex].layer.name, 32)}: ${scaled(dots[dataIndex].y, "FLOP/s")}`,
          },
        },
      },
      scales: {
        x: axis(`FLOPs for each byte through ${path}`, scaled, { type: "logarithmic", min, max }),
        y: axis("FLOP/s", scaled, { type: "logarithmic", suggestedMax: peak * 2 }),
      },
    },
  });
}

/** @type {(main: HTMLElement, data: RunData) => void} */
export function addLinks(main, data) {
  const { report, links } = data;
  const section = card(main, "links", "Link use", "The share of the step for which each path is busy.", 5);
  /** @type {(name: string, moved: number, perSecond: number) => {name: string, moved: number, busy: number}} */
  const path = (name, moved, perSecond) => ({ name, moved, busy: ratio(moved, perSecond * report.seconds) });
  const rows = [
    path("between tiles", report.traffic.exchange_bytes, data.exchange_bytes_per_second),
    path("main memory", report.traffic.main_bytes, data.main_bytes_per_second),
    ...links.from.map((from, at) => ({
      name: `chip ${from} → ${links.to[at]}`,
      moved: links.bytes[at],
      busy: ratio(links.busy_cycles[at], report.cycles.total),
    })),
  ].filter((row) => row.moved > 0);
  section.append(
    table(
      rows,
      [
        { title: "path", value: (row) => row.name },
        { title: "bytes", value: (row) => row.moved, show: (row) => bytes(row.moved) },
        { title: "busy", value: (row) => row.busy, show: (row) => percent(row.busy) },
        { title: "of the step", value: (row) => row.busy, show: (row) => bar([Math.min(1, row.busy)]) },
      ],
      { sortBy: 2 },
    ),
  );
  if (report.chips > 1 && sum(links.bytes) === 0)
    section.append(hint("No link between chips carries anything."));
}
