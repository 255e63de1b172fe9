import { addCapacity, memoryStats } from "./capacity.js";
import { axis, countAxis, plot } from "./charts.js";
import {
  addNotes,
  box,
  card,
  colour,
  command,
  fitBadge,
  pageData,
  settingTags,
  split,
  startPage,
  stat,
} from "./dom.js";
import { bytes, counted, grouped, scaled } from "./format.js";
import { addLimits } from "./limits.js";

/** @type {(run: Generation, report: RunReport) => HTMLElement} */
function headline(run, { memory }) {
  const unreal = memory.fits ? "" : ", if it fitted";
  /** @type {(key: "first_token_seconds" | "seconds_per_token" | "seconds", label: string, detail: string) => HTMLElement} */
  const time = (key, label, detail) => stat(key, label, scaled(run[key], "s"), detail + unreal);
  return box(
    "stats",
    time("first_token_seconds", "First token", `after a prompt of ${grouped(run.prompt)}`),
    run.new > 1 ? time("seconds_per_token", "Each later token", "on average") : null,
    stat(
      "tokens_per_second",
      "Tokens a second",
      scaled(run.tokens_per_second),
      `over ${counted(run.sequences, "sequence")}${unreal}`,
    ),
    time("seconds", "In all", `for ${counted(run.new, "token")}`),
    stat("joules_per_token", "Energy, estimated", scaled(run.joules_per_token, "J"), "for each new token"),
    ...memoryStats(memory),
  );
}

/** @type {(main: HTMLElement, run: Generation) => void} */
function addDecoding(main, run) {
  const steps = run.simulated_steps.slice(1).map(({ context, seconds }) => ({ x: context, y: seconds }));
  const subtitle =
    steps.length > 0
      ? "The dots were simulated, and the steps between them are interpolated."
      : "Only the first token was asked for.";
  const section = card(main, "decoding", "The time of each later token", subtitle, 7);
  if (steps.length === 0) return;
  plot(section, 260, {
    type: "line",
    data: { datasets: [{ data: steps, borderColor: colour(0), backgroundColor: colour(0), borderWidth: 2 }] },
    options: {
      plugins: {
        tooltip: {
          callbacks: {
            title: () => "",
            label: ({ parsed }) => `context ${grouped(parsed.x)}: ${scaled(parsed.y, "s")}`,
          },
        },
      },
      scales: {
        x: countAxis("tokens of context", grouped),
        y: axis("", (seconds) => scaled(seconds, "s"), { beginAtZero: true, grace: "10%" }),
      },
    },
  });
}

/** @type {(main: HTMLElement, run: Generation) => void} */
function addShares(main, { seconds, first_token_seconds: prefill, memory }) {
  const { weight_bytes: weights, cache_bytes: cache, activation_bytes: activations } = memory;
  card(main, "shares", "Where it goes", "", 5).append(
    split("Time", scaled(seconds, "s"), { prefill, decode: seconds - prefill }),
    split("All memory of a chip", bytes(weights + cache + activations), {
      weights,
      cache,
      "activations, buffers and code": activations,
    }),
  );
}

const { generation, report } = /** @type {{generation: Generation, report: RunReport}} */ (pageData());
const facts = [
  counted(generation.chips, "chip"),
  `${grouped(generation.sequences)} × ${counted(generation.prompt, "token")} in, ${grouped(generation.new)} out`,
  `${bytes(generation.cache_bytes)} of cache at the end`,
  ...settingTags(generation.settings),
];
const page = startPage("generate", `${report.model} on ${report.arch}`, facts, fitBadge(report.memory.fits));
page.append(headline(generation, report));
if (!report.memory.fits) addCapacity(page, report);
card(page, "validation", "How far to trust it", generation.validation);
addDecoding(page, generation);
addShares(page, generation);
addLimits(page, report.memory.fits ? "What limits the last step" : "What fills it", report, 12);
if (report.memory.fits) addCapacity(page, report);
if (generation.tokens) {
  card(page, "tokens", "The greedy tokens", "A line for each sequence.").append(
    ...generation.tokens.map((tokens) => box("controls", command(tokens.join(" ")))),
  );
}
addNotes(page, generation.notes);
