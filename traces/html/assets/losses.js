import { axis, countAxis, plot } from "./charts.js";
import { card, colour } from "./dom.js";
import { counted, grouped, percent } from "./format.js";

/** @type {(loss: number) => string} */
const lossText = (loss) => String(Number(loss.toPrecision(4)));

/** @type {(main: HTMLElement, report: RunReport) => void} */
export function addLosses(main, { losses, accuracy }) {
  if (!losses) return;
  const course = `From ${lossText(losses[0])} to ${lossText(losses[losses.length - 1])} in ${counted(losses.length, "step")}, each before its update.`;
  const tested = accuracy === undefined ? "" : ` The accuracy on the test data is ${percent(accuracy)}.`;
  const curve = {
    data: losses.map((loss, at) => ({ x: at + 1, y: loss })),
    borderColor: colour(0),
    backgroundColor: colour(0),
    borderWidth: 1.5,
    pointRadius: losses.length > 60 ? 0 : 3,
  };
  plot(card(main, "losses", "Loss", course + tested), 280, {
    type: "line",
    data: { datasets: [curve] },
    options: {
      interaction: { mode: "index", intersect: false },
      plugins: {
        tooltip: {
          callbacks: { title: () => "", label: ({ parsed }) => `step ${parsed.x}: ${lossText(parsed.y)}` },
        },
      },
      scales: { x: countAxis("step", grouped), y: axis("", lossText, { beginAtZero: true }) },
    },
  });
}
