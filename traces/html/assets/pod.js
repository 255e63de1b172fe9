import { activities, stateColours, states } from "./colours.js";
import { bar, box, card, element, hint, swatch } from "./dom.js";
import { argmax, bytes, counted, grouped, percent, ratio, scaled, sum } from "./format.js";
import { numberColumn, table } from "./table.js";

/**
 * A stage's mean cycles over its chips, in each of `states`.
 * @type {(chips: Columns, stage: number, total: number) => number[]}
 */
function stageCycles(chips, stage, total) {
  const own = [...chips.stage.keys()].filter((chip) => chips.stage[chip] === stage);
  const cycles = states.map((state) => sum(own.map((chip) => chips[state][chip])) / own.length);
  // A chip counts its waits for other stages twice: as time on the links, and as bubbles.
  cycles[activities.indexOf("link")] -= sum(cycles) - total;
  return cycles;
}

/** @type {(main: HTMLElement, data: RunData) => void} */
function addStages(main, { report: { pod, cycles }, chips }) {
  const stages = Array.from({ length: pod.stages }, (_, stage) => {
    const spent = stageCycles(chips, stage, cycles.total);
    const bubble = spent[states.indexOf("bubble")];
    return { stage, spent, bubble, busy: cycles.total - bubble };
  });
  const bottleneck = argmax(stages.map(({ busy }) => busy));
  const plan = /** @type {const} */ (["tensor", "context", "expert"])
    .filter((kind) => pod[`${kind}_parallel`] > 1)
    .map((kind) => ` × ${pod[`${kind}_parallel`]} ${kind}-parallel`);
  const layout = `${counted(pod.replicas, "replica")} × ${counted(pod.stages, "stage")}${plan.join("")}, on a ${pod.topology}.`;
  const verdict = `Stage ${bottleneck} is the bottleneck. Bubbles, in which a chip waits for another stage, take ${percent(pod.bubble_share)} of the chips' time.`;
  const hasStages = pod.stages > 1;
  card(main, "stages", hasStages ? "Stages" : "Chips", hasStages ? `${layout} ${verdict}` : layout).append(
    table(stages, [
      {
        title: "stage",
        value: ({ stage }) => `stage ${stage}`,
        show: ({ stage }) =>
          hasStages && stage === bottleneck
            ? element("b", "", `stage ${stage}, bottleneck`)
            : `stage ${stage}`,
      },
      numberColumn("busy cycles", ({ busy }) => Math.round(busy), grouped),
      numberColumn("busy", ({ busy }) => ratio(busy, cycles.total), percent),
      numberColumn("bubbles", ({ bubble }) => ratio(bubble, cycles.total), percent),
      {
        title: "the mean chip's step",
        value: ({ busy }) => busy,
        show: ({ spent }) =>
          box(
            "wide",
            bar(
              spent.map((part) => ratio(part, cycles.total)),
              stateColours,
            ),
          ),
      },
    ]),
    box("legend centred", ...states.map((state, at) => swatch(stateColours[at], state))),
  );
}

/** @type {(main: HTMLElement, collectives: Collective[]) => void} */
function addCollectives(main, collectives) {
  const section = card(main, "collectives", "Collectives");
  if (collectives.length === 0) return section.append(hint("The program has none."));
  section.append(
    hint("Bytes are one member's, and cycles those of one run. A collective may run beside the tiles."),
    table(
      collectives,
      [
        { title: "for", value: (row) => row.name },
        { title: "op", value: (row) => row.op },
        { title: "algorithm", value: (row) => row.algorithm },
        numberColumn("chips", (row) => row.members, grouped),
        numberColumn("bytes", (row) => row.bytes, bytes),
        numberColumn("cycles", (row) => row.cycles, grouped),
        numberColumn("runs", (row) => row.runs, grouped),
        numberColumn("all cycles", (row) => row.cycles * row.runs, grouped),
        numberColumn(
          "rate",
          (row) => row.bytes_per_second,
          (rate) => scaled(rate, "B/s"),
        ),
      ],
      { sortBy: 7, filter: collectives.length > 10 },
    ),
  );
}

/** @type {(main: HTMLElement, data: RunData) => void} */
export function addPod(main, data) {
  if (data.report.chips === 1) return;
  addStages(main, data);
  addCollectives(main, data.report.pod.collectives);
}
