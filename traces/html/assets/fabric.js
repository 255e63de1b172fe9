import { heat, themed } from "./colours.js";
import { box, card, element, menu, swatch } from "./dom.js";
import { bytes, percent, ratio } from "./format.js";
import { numberColumn, table } from "./table.js";

/** @typedef {{stage: number, isController: boolean, network: number, from: number[], to: number[], moved: number, busy: number}} Part */

/** @type {(data: RunData) => Part[]} */
const partsOf = ({ report, fabric: { parts } }) =>
  parts.stage.map((stage, at) => ({
    stage,
    isController: Boolean(parts.is_controller[at]),
    network: parts.network[at],
    from: [parts.from_x[at], parts.from_y[at]],
    to: [parts.to_x[at], parts.to_y[at]],
    moved: parts.bytes[at],
    busy: ratio(parts.busy_cycles[at], report.cycles.total),
  }));

/** @type {(part: Part) => string} */
const nameOf = ({ isController, from, to }) =>
  isController ? `controller (${from.join(", ")})` : `(${from.join(", ")}) → (${to.join(", ")})`;

const [tileColour, unusedColour, rimColour] = ["#8b93a7", "#8b93a730", "#f09a2e"];

/**
 * An arrow that keeps to the right of its way. A link that wraps round a torus points over the edge.
 * @type {(ctx: CanvasRenderingContext2D, link: Part) => void}
 */
function traceLink(ctx, { from, to }) {
  const apart = from.map((at, axis) => to[axis] - at);
  const wraps = apart.some((steps) => Math.abs(steps) > 1);
  const [dx, dy] = apart.map((steps) => Math.sign(wraps ? -steps : steps));
  const alongs = [0.22, 0.66, 0.8, 0.66, 0.22];
  [0.01, 0.01, 0.1, 0.19, 0.19].forEach((aside, corner) =>
    ctx.lineTo(from[0] + alongs[corner] * dx - aside * dy, from[1] + alongs[corner] * dy + aside * dx),
  );
  ctx.closePath();
}

/** @type {(parts: Part[], tiles: Columns, shape: number[], most: number, marked?: Part) => HTMLCanvasElement} */
function heatMap(parts, tiles, [columns, rows], most, marked) {
  // The margin of one router on each side holds the coordinates, and the links that wrap round.
  const pitch = Math.max(4, Math.floor(1200 / (Math.max(columns, 1.1 * rows, 8) + 2)));
  const size = { width: Math.max(1200, (columns + 2) * pitch), height: (rows + 2) * pitch };
  const canvas = Object.assign(element("canvas", "tiles"), size, { role: "img", ariaLabel: "Heat map" });
  const ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  ctx.translate((size.width - (columns - 1) * pitch) / 2, 1.5 * pitch);
  Object.assign(ctx, {
    font: "24px sans-serif",
    textAlign: "center",
    textBaseline: "middle",
    fillStyle: themed("muted"),
  });
  const stride = Math.ceil(45 / pitch);
  for (let x = 0; x < columns; x += stride) ctx.fillText(String(x), x * pitch, -1.1 * pitch);
  for (let y = 0; y < rows; y += stride) ctx.fillText(String(y), -1.1 * pitch, y * pitch);
  ctx.scale(pitch, pitch);
  ctx.fillStyle = tileColour;
  tiles.x.forEach((x, at) => ctx.fillRect(x - 0.17, tiles.y[at] - 0.17, 0.34, 0.34));
  for (const part of parts) {
    ctx.beginPath();
    if (part.isController) ctx.arc(part.from[0], part.from[1], 0.19, 0, 2 * Math.PI);
    else traceLink(ctx, part);
    ctx.fillStyle = part.moved > 0 ? heat(ratio(part.busy, most)) : unusedColour;
    ctx.fill();
    if (part === marked) Object.assign(ctx, { strokeStyle: themed("bad"), lineWidth: 0.09 }).stroke();
    else if (part.isController) Object.assign(ctx, { strokeStyle: rimColour, lineWidth: 0.05 }).stroke();
  }
  return canvas;
}

/** @type {(main: HTMLElement, data: RunData) => void} */
export function addFabric(main, data) {
  const { topology, shape } = data.report.fabric;
  if (!shape) return;
  const parts = partsOf(data);
  const subtitle = `A ${topology} of ${shape.join(" × ")} routers. Squares are tiles, circles memory controllers, and arrows links.`;
  const section = card(main, "fabric", "Network on the chip", subtitle, 7);
  const listHint = "Busy is a share of the step. Choose a row to mark it on the map.";
  const list = card(main, "fabric-parts", "Busiest links and controllers", listHint, 5).appendChild(box(""));
  const [controls, map] = [box("controls"), box("")];
  const most = parts.reduce((busiest, part) => Math.max(busiest, part.busy), 0);
  const scale = [0, 0.5, 1].map((share) => swatch(heat(share), `${percent(share * most)} busy`));
  section.append(controls, map, box("legend centred", swatch(unusedColour, "unused"), ...scale));
  const chosen = { stage: 0, network: 0 };
  const show = () => {
    const shown = parts.filter(
      (part) => part.stage === chosen.stage && (part.isController || part.network === chosen.network),
    );
    /** @type {(marked?: Part) => void} */
    const draw = (marked) => map.replaceChildren(heatMap(shown, data.fabric.tiles, shape, most, marked));
    draw();
    list.replaceChildren(
      table(
        shown.filter((part) => part.moved > 0),
        [
          { title: "part", value: nameOf },
          numberColumn("bytes", (part) => part.moved, bytes),
          numberColumn("busy", (part) => part.busy, percent),
        ],
        { sortBy: 2, pick: draw },
      ),
    );
  };
  for (const key of /** @type {const} */ (["stage", "network"])) {
    const options = [...new Set(parts.map((part) => part[key]))].sort((one, other) => one - other);
    /** @param {number} at */
    const choose = (at) => {
      chosen[key] = options[at];
      show();
    };
    if (options.length > 1)
      controls.append(menu(key === "stage" ? "Stage" : "Network", options.map(String), 0, choose));
  }
  show();
}
