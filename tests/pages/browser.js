// Opens pages in headless Chromium, and reads what they show and draw.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after } from "node:test";
import { setTimeout } from "node:timers/promises";
import { chromium } from "playwright-core";
import { pageUrl } from "./program.js";

/** @typedef {import("playwright-core").Page} Page */
/** @typedef {{x: number, y: number}} Pixel */

const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
});
after(() => browser.close());

// One tab serves all tests, since a new one takes longer than most of them.
const tab = await browser.newPage();
tab.setDefaultTimeout(20_000);
/** @type {string[]} */
let problems = [];
tab.on("pageerror", (error) => problems.push(String(error.stack)));
tab.on("console", (message) => message.type() === "error" && problems.push(message.text()));
tab.on("request", (request) => problems.push(`requested ${request.url()}`));
tab.on("dialog", (dialog) => problems.push("opened a dialog") && dialog.dismiss());

/**
 * Fails if the page logs an error, opens a dialog, asks for anything but itself, or turns a name into an element.
 * @type {(out: string, check: (page: Page) => Promise<void>, view?: {width?: number, colorScheme?: "dark" | "light"}) => Promise<void>}
 */
export async function withPage(out, check, { width = 1360, colorScheme = "light" } = {}) {
  const url = pageUrl(out);
  await tab.goto("about:blank");
  await tab.setViewportSize({ width, height: 900 });
  await tab.emulateMedia({ colorScheme });
  await tab.mouse.move(0, 0);
  problems = [];
  await tab.goto(url);
  assert.deepEqual(problems, [`requested ${url}`]);
  await check(tab);
  assert.equal(await tab.locator("img").count(), 0);
  assert.deepEqual(problems, [`requested ${url}`]);
}

/** Playwright's own waiting needs `eval`, which the pages forbid. @type {(holds: () => Promise<boolean>) => Promise<void>} */
export async function until(holds) {
  for (let tries = 0; !(await holds()); ++tries) {
    assert.ok(tries < 400, `never true: ${holds}`);
    await setTimeout(25);
  }
}

/** The number that "2.91 k", "9.5%" or "120.1 KiB" stands for. @type {(text: string) => number} */
export function amount(text) {
  const [, digits, unit = ""] = text.replaceAll(",", "").match(/^([\d.]+) ?(\S*)/) ?? [];
  /** @type {Figures} */
  const scales = {
    "%": 0.01,
    "mm²": 1,
    Ki: 2 ** 10,
    Mi: 2 ** 20,
    Gi: 2 ** 30,
    k: 1e3,
    M: 1e6,
    m: 1e-3,
    µ: 1e-6,
  };
  return Number(digits) * (Object.entries(scales).find(([prefix]) => unit.startsWith(prefix))?.[1] ?? 1);
}

/** @type {(got: number, want: number, what: string, tolerance?: number) => void} */
export const assertNear = (got, want, what, tolerance = Math.abs(want) * 0.001) =>
  assert.ok(Math.abs(got - want) <= tolerance, `${what} is shown as ${got}, and is ${want}`);

/** @type {(page: Page, key: string, want: number, tolerance?: number) => Promise<void>} */
export const assertFigure = async (page, key, want, tolerance) =>
  assertNear(amount(await page.innerText(`[data-figure="${key}"] .value`)), want, key, tolerance);

/** The texts of a table's column. @type {(page: Page, section: string, title: string) => Promise<string[]>} */
export async function column(page, section, title) {
  const at = (await page.locator(`#${section} th button`).allTextContents()).indexOf(title);
  assert.ok(at >= 0, `${section} has no column ${title}`);
  return page.locator(`#${section} td:nth-child(${at + 1})`).allTextContents();
}

/** @type {(page: Page, section: string) => Promise<number[]>} */
export const xRange = (page, section) =>
  page.$eval(`#${section} canvas`, (/** @type {HTMLCanvasElement} */ canvas) => {
    const { min = 0, max = 0 } = Chart.getChart(canvas)?.scales.x ?? {};
    return [min, max];
  });

/** The values of a chart's first dataset. @type {(page: Page, section: string) => Promise<number[][]>} */
export const plotted = (page, section) =>
  page.$eval(`#${section} canvas`, (/** @type {HTMLCanvasElement} */ canvas) =>
    /** @type {Pixel[]} */ (Chart.getChart(canvas)?.data.datasets[0].data ?? []).map(({ x, y }) => [x, y]),
  );

/** Where the axes put these values. A string is a label of the y axis. @type {(page: Page, section: string, x: number, y: number | string) => Promise<Pixel>} */
export const pixelAt = (page, section, x, y) =>
  page.$eval(
    `#${section} canvas`,
    (/** @type {HTMLCanvasElement} */ canvas, at) => {
      const scales = Chart.getChart(canvas)?.scales ?? {};
      const value = typeof at.y === "string" ? scales.y.getLabels().indexOf(at.y) : at.y;
      if (value < 0) throw new Error(`no lane is called ${at.y}`);
      return { x: scales.x.getPixelForValue(at.x), y: scales.y.getPixelForValue(value) };
    },
    { x, y },
  );

/** Scrolls a section's canvas into view, and gives its corner in the window. @type {(page: Page, section: string) => Promise<Pixel>} */
export const cornerOf = (page, section) =>
  page.$eval(`#${section} canvas`, (canvas) => {
    canvas.scrollIntoView({ block: "center" });
    const { x, y } = canvas.getBoundingClientRect();
    return { x, y };
  });

/** @type {(page: Page, section: string, x: number, y: number | string) => Promise<void>} */
export async function pointAt(page, section, x, y) {
  const [corner, pixel] = [await cornerOf(page, section), await pixelAt(page, section, x, y)];
  await page.mouse.move(corner.x + pixel.x, corner.y + pixel.y);
}

/** @type {(page: Page, section: string, x: number, y: number | string) => Promise<void>} */
export async function clickAt(page, section, x, y) {
  await pointAt(page, section, x, y);
  await page.mouse.down();
  await page.mouse.up();
}

/** @type {(page: Page, section: string, from: number, to: number) => Promise<void>} */
export async function zoomTo(page, section, from, to) {
  for (const [name, value] of Object.entries({ to, from })) {
    await page.fill(`#${section} [name=${name}]`, String(value));
    await page.keyboard.press("Enter");
  }
}

/**
 * Counts the pixels of a rectangle of a section's canvas by the entry of its legend whose colour they have.
 * @type {(page: Page, section: string, rectangle: number[]) => Promise<Figures>}
 */
export const paintedIn = (page, section, rectangle) =>
  page.$eval(
    `#${section}`,
    (card, [x, y, width, height]) => {
      const context = /** @type {CanvasRenderingContext2D} */ (
        card.querySelector("canvas")?.getContext("2d")
      );
      const { data } = context.getImageData(x, y, width, height);
      /** @type {Figures} */
      const colours = {};
      for (let at = 0; at < data.length; at += 4) {
        const colour = `rgb(${data[at]}, ${data[at + 1]}, ${data[at + 2]})`;
        if (data[at + 3] === 255) colours[colour] = (colours[colour] ?? 0) + 1;
      }
      const entries = [...card.querySelectorAll(".legend .swatch")].map((entry) => {
        const { backgroundColor, borderTopColor, borderTopStyle } = getComputedStyle(entry, "::before");
        return [
          entry.textContent,
          colours[borderTopStyle === "none" ? backgroundColor : borderTopColor] ?? 0,
        ];
      });
      return Object.fromEntries(entries);
    },
    rectangle.map(Math.round),
  );

/** The red, green and blue of a canvas at these pixels. @type {(page: Page, section: string, pixels: Pixel[]) => Promise<number[][]>} */
export const coloursAt = (page, section, pixels) =>
  page.$eval(
    `#${section} canvas`,
    (/** @type {HTMLCanvasElement} */ canvas, all) =>
      all.map(({ x, y }) => [...(canvas.getContext("2d")?.getImageData(x, y, 1, 1).data ?? [])].slice(0, 3)),
    pixels,
  );
