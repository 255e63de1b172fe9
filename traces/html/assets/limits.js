import { bar, box, card, command, element } from "./dom.js";
import { percent } from "./format.js";

/** @type {(main: HTMLElement, title: string, report: RunReport, span: number) => void} */
export function addLimits(main, title, { limits }, span) {
  const subtitle = `Shares of ${limits[0]?.of ?? "cycles"}, and flags to try.`;
  const section = card(main, "limits", title, subtitle, span);
  for (const limit of limits) {
    const where = limit.most_in ? element("span", "hint", `most in ${limit.most_in}`) : null;
    const gain = limit.gain ? ` gives ${limit.gain.toFixed(2)} × the samples a second` : " does not fit";
    const cause = box(
      "",
      box("line", element("h3", "", limit.cause), where),
      bar([limit.share]),
      limit.try ? command(limit.try) : null,
      limit.gain === undefined ? null : element("span", "hint", gain),
    );
    section.append(box("limit", box("value", percent(limit.share)), cause));
  }
}
