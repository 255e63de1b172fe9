import { bar, box, card, command, element, fitBadge, pageData, startPage, stat } from "./dom.js";
import { counted, grouped, percent, scaled } from "./format.js";
import { numberColumn, table } from "./table.js";

/** @type {(seconds: number) => string} */
const duration = (seconds) => scaled(seconds, "s");

/** @type {(main: HTMLElement, title: string, plan: FoundPlan) => void} */
function addPlan(main, title, plan) {
  const limit = plan.limit ? `Its largest cost is ${plan.limit}. ` : "";
  main.append(
    box(
      "stats",
      stat("samples_per_second", "Samples a second", scaled(plan.samples_per_second), title.toLowerCase()),
      stat("seconds", "One step", duration(plan.seconds), counted(plan.samples, "sample")),
      stat(
        "chips",
        "Chips",
        grouped(plan.chips),
        `${scaled(plan.samples_per_second / plan.chips)} samples a second each`,
      ),
    ),
  );
  card(main, "best", title, `${limit}This command runs it, and writes its own page.`).append(
    box("controls", command(plan.command)),
  );
}

/** @type {(main: HTMLElement, plans: FoundPlan[]) => void} */
function addCandidates(main, plans) {
  const keys = [...new Set(plans.flatMap((plan) => Object.keys(plan.set)))].filter((key) =>
    plans.some((plan) => plan.set[key] !== plans[0].set[key]),
  );
  /** @type {(plan: FoundPlan) => number} */
  const ofBest = (plan) => plan.samples_per_second / plans[0].samples_per_second;
  /** @type {(plan: FoundPlan) => string} */
  const differences = ({ set }) =>
    keys.flatMap((key) => (key in set ? `${key.replace(/^plan\./, "")}=${set[key]}` : [])).join(", ");
  const chosen = box("controls");
  const subtitle = "With the keys in which they differ. Choose a row for its command.";
  card(main, "candidates", "The best plans", subtitle).append(
    table(
      plans,
      [
        numberColumn("samples a second", (plan) => plan.samples_per_second, scaled),
        numberColumn("of the best", ofBest, percent),
        { title: "rate", value: ofBest, show: (plan) => bar([ofBest(plan)]) },
        numberColumn("one step", (plan) => plan.seconds, duration),
        numberColumn("chips", (plan) => plan.chips, grouped),
        { title: "plan", value: differences },
        { title: "limited by", value: (plan) => plan.limit },
      ],
      { pick: (plan) => chosen.replaceChildren(command(plan.command)) },
    ),
    chosen,
  );
}

const search = /** @type {PlanSearch} */ (pageData());
const facts = [
  `at most ${counted(search.goal.chips, "chip")}`,
  search.goal.global_batch > 0 ? `a global batch of ${grouped(search.goal.global_batch)}` : "",
  search.goal.max_seconds > 0 ? `at most ${duration(search.goal.max_seconds)} a step` : "",
  `${counted(search.plans, "plan")}, ${grouped(search.plans_run)} simulated`,
].filter(Boolean);
const page = startPage("plan", `${search.model} on ${search.arch}`, facts, fitBadge(search.best !== null));
if (search.best) {
  addPlan(page, "The best plan", search.best);
  addCandidates(page, search.candidates);
} else {
  const more = search.fewest_chips ? "A plan on more chips does." : "None was found on more chips either.";
  card(page, "none", `No plan fits on ${counted(search.goal.chips, "chip")}`, more);
  if (search.fewest_chips) addPlan(page, "On the fewest chips that do", search.fewest_chips);
}
if (search.others.length > 0) {
  card(page, "others", "Why not the obvious plans").append(
    table(search.others, [
      { title: "plan", value: (row) => row.name, show: (row) => element("b", "", row.name) },
      { title: "verdict", value: (row) => row.verdict },
    ]),
  );
}
