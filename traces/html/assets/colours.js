import { colour } from "./dom.js";

const darkScheme = matchMedia("(prefers-color-scheme: dark)");
// A canvas keeps the colours that it was painted with.
darkScheme.addEventListener("change", () => location.reload());

/** A colour of the style sheet. @type {(name: string) => string} */
export const themed = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`).trim();

/** From 0 to 1, ever further from the colour of the background. @type {(share: number) => string} */
export const heat = (share) =>
  darkScheme.matches
    ? `hsl(${235 - 50 * share} ${40 + 50 * share}% ${32 + 46 * share}%)`
    : `hsl(${195 + 55 * share} ${60 + 10 * share}% ${86 - 58 * share}%)`;

/** In the order of traces::Activity. */
export const activities = ["compute", "exchange", "sync", "dma", "link"];

/** What a chip of a pod does: an activity, or nothing because it waits for another stage. */
export const states = [...activities, "bubble"];
export const stateColours = states.map((_name, at) => colour(at));

/** In the order of traces::Category; from vertex_code on they are held for the whole run. @type {Record<string, string>} */
export const categoryColours = {
  weights: "#3d6fe0",
  optimizer_state: "#7a63d9",
  activations: "#19a394",
  temporaries: "#74b33e",
  exchange_buffers: "#f09a2e",
  vertex_code: "#5f6a86",
  vertex_state: "#7d87a1",
  control_code: "#99a1b6",
  exchange_code: "#b58550",
  stacks: "#3aa8db",
  reserved: "#85607c",
};

/** Of the bytes that belong to no category. */
export const restColour = "#c3c8d6";
