import { box, card, element, menu, swatch } from "./dom.js";
import { bytes, percent, ratio } from "./format.js";
import { heat } from "./memory.js";
import { table } from "./table.js";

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

/**
 * Each direction keeps to its right. A link that wraps round a torus is a stub over the edge.
 * @type {(ctx: CanvasRenderingContext2D, link: Part, pitch: number) => void}
 */
function drawLink(ctx, { from, to }, pitch) {
  const apart = from.map((at, axis) => to[axis] - at);
  const wraps = apart.some((steps) => Math.abs(steps) > 1);
  const [dx, dy] = apart.map((steps) => Math.sign(wraps ? -steps : steps));
  const [x, y] = [from[0] + 1 - 0.1 * dy, from[1] + 1 + 0.1 * dx];
  ctx.beginPath();
  ctx.moveTo((x + 0.22 * dx) * pitch, (y + 0.22 * dy) * pitch);
  ctx.lineTo((x + 0.78 * dx) * pitch, (y + 0.78 * dy) * pitch);
  ctx.stroke();
}

/** @type {(parts: Part[], tiles: Columns, shape: number[], most: number) => HTMLCanvasElement} */
function heatMap(parts, tiles, [columns, rows], most) {
  const pitch = Math.max(4, Math.floor(1200 / (Math.max(columns, 1.3 * rows, 12) + 1)));
  const size = { width: Math.max(1200, (columns + 1) * pitch), height: (rows + 1) * pitch };
  const canvas = Object.assign(element("canvas", "tiles"), size);
  const ctx = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
  ctx.translate((size.width - (columns + 1) * pitch) / 2, 0);
  ctx.fillStyle = "#8b93a7";
  tiles.x.forEach((x, at) => ctx.fillRect((x + 0.83) * pitch, (tiles.y[at] + 0.83) * pitch, 0.34 * pitch, 0.34 * pitch));
  for (const part of parts) {
    const tint = part.moved > 0 ? heat(ratio(part.busy, most)) : "#8b93a726";
    Object.assign(ctx, { strokeStyle: tint, fillStyle: tint, lineWidth: 0.15 * pitch });
    if (!part.isController) {
      drawLink(ctx, part, pitch);
      continue;
    }
    ctx.beginPath();
    ctx.arc((part.from[0] + 1) * pitch, (part.from[1] + 1) * pitch, 0.19 * pitch, 0, 2 * Math.PI);
    ctx.fill();
    Object.assign(ctx, { strokeStyle: "#f09a2e", lineWidth: 0.05 * pitch }).stroke();
  }
  return canvas;
}

/** @type {(main: HTMLElement, data: RunData) => void} */
export function addFabric(main, data) {
  const { topology, shape } = data.report.fabric;
  if (!shape) return;
  const parts = partsOf(data);
  const hint = `A ${topology} of ${shape.join(" x ")} routers. Squares are tiles, and circles memory controllers. Each link runs on the right of its way.`;
  const section = card(main, "fabric", "Network on the chip", hint, 7);
  const list = card(main, "fabric-parts", "Busiest links", "As a share of the step.", 5).appendChild(box(""));
  const [controls, map] = [box("line controls"), box("")];
  section.append(controls, map);
  const most = parts.reduce((busiest, part) => Math.max(busiest, part.busy), 0);
  const chosen = { stage: 0, network: 0 };
  const show = () => {
    const shown = parts.filter((part) => part.stage === chosen.stage && (part.isController || part.network === chosen.network));
    map.replaceChildren(heatMap(shown, data.fabric.tiles, shape, most));
    list.replaceChildren(
      table(
        shown.filter((part) => part.moved > 0),
        [
          { title: "part", value: nameOf },
          { title: "bytes", value: (part) => part.moved, show: (part) => bytes(part.moved) },
          { title: "busy", value: (part) => part.busy, show: (part) => percent(part.busy) },
        ],
        { sortBy: 2 },
      ),
    );
  };
  for (const key of /** @type {const} */ (["stage", "network"])) {
    const options = [...new Set(parts.map((part) => String(part[key])))];
    /** @param {number} at */
    const choose = (at) => {
      chosen[key] = at;
      show();
    };
    if (options.length > 1) controls.append(menu(key === "stage" ? "Stage" : "Network", options, 0, choose));
  }
  controls.append(box("legend", swatch(heat(0), "idle"), swatch(heat(1), `${percent(most)} busy`)));
  show();
}
