import { percent, ratio, spaced, sum } from "./format.js";

/** @typedef {Node | string | null} Child */

export const palette = [
  "#3d6fe0",
  "#f09a2e",
  "#8b93a7",
  "#19a394",
  "#c457b8",
  "#e2594f",
  "#7a63d9",
  "#74b33e",
  "#3aa8db",
  "#b58550",
];

/** @type {(index: number) => string} */
export const colour = (index) => palette[index % palette.length];

/** @returns {unknown} */
export const pageData = () => JSON.parse(document.getElementById("data")?.textContent ?? "");

/** Lets a long name break after its slashes and dots. @type {(text: string) => Node | string} */
function breakable(text) {
  if (!/\S{20}/.test(text)) return text;
  const node = document.createElement("span");
  for (const part of text.split(/(?<=[/.])(?=\D)/)) node.append(part, document.createElement("wbr"));
  return node;
}

/**
 * Strings become text nodes, so a user's name is never read as markup.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {Child[]} children
 */
export function element(tag, className = "", ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const child of children)
    if (child !== null) node.append(typeof child === "string" ? breakable(child) : child);
  return node;
}

/** @type {(className: string, ...children: Child[]) => HTMLDivElement} */
export const box = (className, ...children) => element("div", className, ...children);

/** @type {(text: string, action: () => void) => HTMLButtonElement} */
export function button(text, action) {
  const node = element("button", "", text);
  node.addEventListener("click", action);
  return node;
}

/**
 * Makes a node reachable with Tab, and gives it actions by the names of keys.
 * @type {(node: HTMLElement, actions: Record<string, () => void>) => void}
 */
export function onKeys(node, actions) {
  node.tabIndex = 0;
  node.addEventListener("keydown", (event) => {
    if (!(event.key in actions) || event.ctrlKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/** @type {(text: string) => HTMLElement} */
export const hint = (text) => element("p", "hint", text);

/** A line that tells what is pointed at, also to a screen reader. */
export const readoutLine = () => Object.assign(box("readout"), { role: "status" });

/** @type {(settings: Record<string, string>) => string[]} */
export const settingTags = (settings) => Object.entries(settings).map(([key, value]) => `${key}=${value}`);

/** Returns the page's main element. @type {(kind: string, title: string, facts: string[], badge?: Child) => HTMLElement} */
export function startPage(kind, title, facts, badge = null) {
  const main = element("main");
  const heading = box("heading", element("h1", "", title), badge);
  const tags = box("tags", ...facts.map((fact) => element("span", "", fact)));
  document.body.append(element("header", "", box("", box("kind", `tilesim ${kind}`), heading, tags)), main);
  return main;
}

/** @type {(fits: boolean) => HTMLElement} */
export const fitBadge = (fits) =>
  element("span", fits ? "badge good" : "badge bad", fits ? "fits" : "does not fit");

/**
 * Adds a titled section, which takes `span` twelfths of the width.
 * @type {(parent: HTMLElement, id: string, title: string, subtitle?: string, span?: number) => HTMLElement}
 */
export function card(parent, id, title, subtitle = "", span = 12) {
  const section = element("section", "card", element("h2", "", title), subtitle ? hint(subtitle) : null);
  section.id = id;
  section.style.setProperty("--span", String(span));
  return parent.appendChild(section);
}

/** @type {(key: string, label: string, value: string, detail: Child) => HTMLElement} */
export function stat(key, label, value, detail) {
  const node = box("stat", box("label", label), box("value", value), box("detail", detail));
  node.dataset.figure = key;
  return node;
}

/** A click or Enter copies it. @type {(text: string) => HTMLElement} */
export function command(text) {
  const node = Object.assign(element("code", "", text), { title: "Copy", role: "button" });
  const copy = () => {
    getSelection()?.selectAllChildren(node);
    navigator.clipboard?.writeText(text).then(
      () => node.animate({ opacity: [0.2, 1] }, 400),
      () => undefined, // The text is selected, so the user can copy it.
    );
  };
  node.addEventListener("click", copy);
  onKeys(node, { Enter: copy, " ": copy });
  return node;
}

/** @type {(tint: string, ...children: Child[]) => HTMLElement} */
export function swatch(tint, ...children) {
  const node = element("span", "swatch", ...children);
  node.style.setProperty("--tint", tint);
  return node;
}

/** @typedef {"square" | "dot" | "hollow" | "ring" | "diamond" | "cross" | "line" | "dashed"} Shape */

/** An entry of a legend. @type {(shape: Shape, tint: string, label: string) => HTMLElement} */
export function symbol(shape, tint, label) {
  const node = swatch(tint, label);
  node.dataset.shape = shape;
  return node;
}

/** @type {(name: string, value: string) => HTMLElement} */
export const fact = (name, value) => box("line fact", name, element("b", "", value));

/** Each share is of the bar's whole length. @type {(shares: number[], tints?: string[]) => HTMLElement} */
export function bar(shares, tints = palette) {
  const parts = shares.map((share, at) => {
    const part = element("i");
    part.style.width = percent(share);
    part.style.background = tints[at];
    return part;
  });
  return box("bar", ...parts);
}

/** A whole and its parts, with a legend. @type {(title: string, total: string, parts: Figures) => HTMLElement} */
export function split(title, total, parts) {
  const shares = Object.values(parts).map((part, _at, all) => ratio(part, sum(all)));
  const entries = Object.keys(parts).map((name, at) =>
    shares[at] >= 0.0005 ? swatch(colour(at), spaced(name), element("b", "", percent(shares[at]))) : null,
  );
  return box("split", box("line", title, element("b", "", total)), bar(shares), box("legend", ...entries));
}

/** @type {(main: HTMLElement, notes: string[]) => void} */
export function addNotes(main, notes) {
  if (notes.length > 0) card(main, "notes", "Notes").append(...notes.map(hint));
}

/** @type {(label: string, options: string[], chosen: number, choose: (index: number) => void) => HTMLElement} */
export function menu(label, options, chosen, choose) {
  const select = element("select", "", ...options.map((option) => new Option(option)));
  select.selectedIndex = chosen;
  select.addEventListener("change", () => choose(select.selectedIndex));
  return element("label", "", label, select);
}
