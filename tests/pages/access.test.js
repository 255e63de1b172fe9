// Every kind of page on narrow screens and in Firefox, and the keyboard alone.
import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { test } from "node:test";
import puppeteer from "puppeteer-core";
import { amount, assertNear, column, withPage, xRange } from "./browser.js";
import { csv, pageUrl, writeEveryKind } from "./program.js";

/** @typedef {import("playwright-core").Page} Page */

const kinds = writeEveryKind();

/** What sticks out of its card or of the window. Tables scroll within their cards. */
function stickingOut() {
  const wide = [...document.querySelectorAll("html, .card, .stat")].filter(
    (node) => node.scrollWidth > node.clientWidth,
  );
  const squeezed = [...document.querySelectorAll("canvas")].filter(
    (canvas) => (Chart.getChart(canvas)?.chartArea.width ?? 200) < 150,
  );
  return [...wide, ...squeezed].map((node) => node.closest("[id]")?.id ?? node.tagName);
}

/** Presses Tab until an element that matches has the focus. @type {(page: Page, selector: string) => Promise<void>} */
async function tabTo(page, selector) {
  for (let presses = 0; presses < 100; ++presses) {
    await page.keyboard.press("Tab");
    if (await page.evaluate((wanted) => document.activeElement?.matches(wanted), selector)) return;
  }
  assert.fail(`Tab does not reach ${selector}`);
}

/** @type {(page: Page, ...keys: string[]) => Promise<void>} */
async function press(page, ...keys) {
  for (const key of keys) await page.keyboard.press(key);
}

for (const view of /** @type {const} */ ([{ width: 390, colorScheme: "dark" }, { width: 1000 }])) {
  test(`every page fits in ${view.width} pixels, with long names`, async () => {
    for (const out of kinds)
      await withPage(out, async (page) => assert.deepEqual(await page.evaluate(stickingOut), [], out), view);
  });
}

test("the keyboard alone works a run's page", async () => {
  const [steps, tiles] = [csv("mesh/liveness.csv"), csv("mesh/tiles.csv")];
  await withPage("mesh", async (page) => {
    await tabTo(page, "#limits code");
    await press(page, "Enter");
    assert.equal(
      await page.evaluate(() => String(getSelection()).trim()),
      await page.innerText("#limits code"),
    );

    await tabTo(page, "#timeline canvas");
    const whole = await xRange(page, "timeline");
    await press(page, "ArrowDown", "End", "+");
    const [, length, start] =
      (await page.innerText("#timeline .readout")).match(/for (\S+) cycles? from ([\d,]+)/) ?? [];
    assert.equal(amount(start) + amount(length), whole[1]);
    assert.ok((await xRange(page, "timeline"))[0] > whole[1] / 2);
    await press(page, "0");
    assert.deepEqual(await xRange(page, "timeline"), whole);

    await tabTo(page, "#layers tbody tr");
    await press(page, "ArrowDown", "Enter");
    const second = (await column(page, "layers", "layer"))[1];
    assert.ok((await page.innerText("#timeline .readout")).startsWith(`Layer ${second}:`));

    await tabTo(page, "#memory canvas");
    await press(page, "Home");
    await tabTo(page, "#map canvas");
    await press(page, "ArrowRight", "ArrowRight");
    const [name, size] = (await page.innerText("#map h3")).split(": ");
    assert.equal(name, "Tile 2");
    assertNear(amount(size), tiles[2].peak_bytes, name);

    await tabTo(page, "#liveness canvas");
    await press(page, "End", "ArrowLeft");
    assert.equal(
      await page.innerText("#tensors h3"),
      `Step ${steps.length - 2}: ${steps[steps.length - 2].name}`,
    );

    await tabTo(page, "#roofline canvas");
    await press(page, "ArrowRight");
    const tooltip = await page.$eval(
      "#roofline canvas",
      (/** @type {HTMLCanvasElement} */ canvas) => Chart.getChart(canvas)?.tooltip?.body[0].lines[0],
    );
    assert.match(tooltip ?? "", /dense_1\/Tensordot\/MatMul: .*FLOP\/s$/);
  });
});

test("the keyboard alone works a sweep's page", async () => {
  await withPage("sweep", async (page) => {
    await press(page, "Tab", "Tab", "Enter");
    assert.equal(await page.innerText(":focus[aria-pressed=true]"), "mnist-mlp");
    await tabTo(page, "#pareto canvas");
    const commands = new Set();
    for (let point = 0; point < 4; ++point) {
      await press(page, "ArrowRight");
      commands.add(await page.innerText("#point code"));
    }
    assert.equal(commands.size, 4);
    await tabTo(page, "#points tbody tr");
    await press(page, "ArrowDown", "Enter");
    assert.match(await page.innerText("#point code"), /mnist-mlp .*bytes_per_cycle=4 .*tiles.count=8/);
  });
});

test("Firefox draws every page", async (context) => {
  const firefox = await puppeteer.launch({
    browser: "firefox",
    executablePath:
      process.env.FIREFOX ?? execFileSync("which", ["firefox-esr"], { encoding: "utf8" }).trim(),
    extraPrefsFirefox: { "network.dns.disabled": true, "network.proxy.type": 0 },
    timeout: 90_000,
  });
  context.after(() => firefox.close());
  const page = await firefox.newPage();
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(String(error)));
  for (const out of kinds) {
    await page.goto(pageUrl(out));
    assert.ok((await page.$$(".card")).length >= 2, out);
    const blank = await page.$$eval(
      "canvas",
      (all) =>
        all.filter(
          (canvas) =>
            !canvas.getContext("2d")?.getImageData(0, 0, canvas.width, canvas.height).data.some(Boolean),
        ).length,
    );
    assert.deepEqual([blank, await page.evaluate(stickingOut), problems], [0, [], []], out);
  }
  await page.goto(pageUrl("pod"));
  await page.click("#layers tbody tr");
  assert.match(await page.$eval("#timeline .readout", (node) => node.textContent ?? ""), /^Layer /);
});
