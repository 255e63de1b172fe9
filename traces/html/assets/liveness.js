import { categoryColours } from "./colours.js";
import { box, card, element, hint, menu, swatch } from "./dom.js";
import { argmax, bytes, counted } from "./format.js";
import { seriesOf, stackedBytes } from "./stack.js";
import { numberColumn, table } from "./table.js";

/** By the numbers of RunData's `variables.place`. */
const placeNames = ["the tiles", "main memory", "shared memory"];

/** @type {(variables: NamedColumns, step: number, place: number) => HTMLElement} */
function liveTensors(variables, step, place) {
  const tints = Object.values(categoryColours);
  const live = [...variables.name.keys()].filter(
    (at) =>
      variables.first_step[at] <= step && step <= variables.last_step[at] && variables.place[at] === place,
  );
  return table(
    live,
    [
      {
        title: "tensor",
        value: (at) => variables.name[at],
        show: (at) => swatch(tints[variables.category[at]], variables.name[at]),
      },
      numberColumn("bytes", (at) => variables.bytes[at], bytes),
    ],
    { sortBy: 1 },
  );
}

/** @type {(main: HTMLElement, data: RunData) => void} */
export function addLiveness(main, { report, steps, variables }) {
  const hasStages = report.pod.stages > 1;
  const section = card(
    main,
    "liveness",
    "Live bytes over the steps",
    `On all tiles of a chip${hasStages ? ", one stage after the other" : ""}. A step in a loop stands once. Choose a step to list its tensors.`,
    8,
  );
  const pane = card(main, "tensors", "Live tensors", "", 4).appendChild(box(""));
  let [chosen, place] = [argmax(steps.total), 0];
  /** @type {(step: number) => string} */
  const name = (step) => `Step ${step}: ${steps.name[step] ?? ""}`;
  /** @param {number} step */
  const onChoice = (step) => {
    chosen = step;
    const stage = hasStages ? ` of stage ${steps.stage[step]}` : "";
    pane.replaceChildren(
      element("h3", "", name(step)),
      hint(
        `${bytes(steps.total[step] ?? 0)} on the tiles${stage}, ${counted(steps.cycles[step] ?? 0, "cycle")}`,
      ),
      liveTensors(variables, step, place),
    );
  };
  const places = [...new Set([0, ...variables.place])].sort();
  if (places.length > 1) {
    const options = places.map((at) => placeNames[at]);
    const choice = menu("In", options, 0, (at) => {
      place = places[at];
      onChoice(chosen);
    });
    pane.before(box("controls", choice));
  }
  const choose = stackedBytes(section, {
    noun: "step",
    series: seriesOf(steps, "code and stacks"),
    totals: steps.total,
    capacity: report.memory.tile_capacity_bytes * report.tiles_per_chip,
    name,
    onChoice,
  });
  choose(chosen);
}
