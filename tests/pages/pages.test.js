// Opens the pages of run, compare, sweep and validate in headless Chromium. scripts/test-pages runs it.
import assert from "node:assert/strict";
import { execFileSync, spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

/** @typedef {import("playwright-core").Page} Page */

const program = resolve("build/tilesim");
const folder = mkdtempSync(join(tmpdir(), "tilesim-pages-"));
const browser = await chromium.launch({
  executablePath: process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim(),
  args: ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND"],
});
after(async () => {
  await browser.close();
  rmSync(folder, { recursive: true });
});

const awkward = "</script><img src=x onerror=alert(1)><!--";
writeFileSync(
  join(folder, "awkward.yaml"),
  `format: 1
name: "${awkward}</title>"
params: {batch: 4}
inputs: {x: {shape: [$batch, 64]}}
layers: [{name: "${awkward}", op: dense, units: 64}, {name: "=1+1", op: relu}]
`,
);

/** @type {(status: number, out: string, ...words: string[]) => any} */
function tilesim(status, out, ...words) {
  const done = spawnSync(program, [...words, "--json", "--out", out], {
    cwd: folder,
    encoding: "utf8",
    maxBuffer: 2 ** 28,
  });
  assert.equal(done.status, status, done.stderr);
  return JSON.parse(done.stdout);
}

/**
 * Fails if the page logs an error, opens a dialog, asks for anything but itself, or turns a name into an element.
 * @type {(out: string, check: (page: Page) => Promise<void>) => Promise<void>}
 */
async function withPage(out, check) {
  const url = pathToFileURL(join(folder, out, "report.html")).href;
  const page = await browser.newPage({ viewport: { width: 1360, height: 900 } });
  /** @type {string[]} */
  const problems = [];
  page.on("pageerror", (error) => problems.push(String(error.stack)));
  page.on("console", (message) => message.type() === "error" && problems.push(message.text()));
  page.on("request", (request) => request.url() !== url && problems.push(`requested ${request.url()}`));
  page.on("dialog", (dialog) => problems.push("opened a dialog") && dialog.dismiss());
  await page.goto(url);
  assert.deepEqual(problems, []);
  await check(page);
  assert.equal(await page.locator("img").count(), 0);
  assert.deepEqual(problems, []);
  await page.close();
}

/** The number that "2.91 k", "9.5%" or "120.1 KiB" stands for. @type {(text: string) => number} */
function amount(text) {
  const [, digits, unit] = text.replaceAll(",", "").match(/^([\d.]+) ?(\S*)/) ?? [];
  /** @type {Figures} */
  const scales = { "%": 0.01, "mm²": 1, Ki: 2 ** 10, Mi: 2 ** 20, k: 1e3, M: 1e6, m: 1e-3, µ: 1e-6, n: 1e-9 };
  return Number(digits) * (Object.entries(scales).find(([prefix]) => unit.startsWith(prefix))?.[1] ?? 1);
}

/** @type {(page: Page, key: string, want: number, tolerance?: number) => Promise<void>} */
async function assertFigure(page, key, want, tolerance = want * 0.001) {
  const shown = await page.innerText(`[data-figure="${key}"] .value`);
  assert.ok(Math.abs(amount(shown) - want) <= tolerance, `${key} is shown as ${shown}, and is ${want}`);
}

/** @type {(page: Page, section: string, position: number) => Promise<string[]>} */
const column = (page, section, position) =>
  page.locator(`#${section} td:nth-child(${position})`).allTextContents();

/** @type {(page: Page, section: string) => Promise<number[]>} */
const xRange = (page, section) =>
  page.$eval(`#${section} canvas`, (/** @type {HTMLCanvasElement} */ canvas) => {
    const { min = 0, max = 0 } = Chart.getChart(canvas)?.scales.x ?? {};
    return [min, max];
  });

/** @type {(page: Page, section: string, x: number, y: number) => Promise<void>} */
async function clickChart(page, section, x, y) {
  const canvas = page.locator(`#${section} canvas`);
  const position = await canvas.evaluate(
    (/** @type {HTMLCanvasElement} */ node, at) => {
      const scales = Chart.getChart(node)?.scales ?? {};
      return { x: scales.x.getPixelForValue(at.x), y: scales.y.getPixelForValue(at.y) };
    },
    { x, y },
  );
  await canvas.click({ position });
}

test("a torus has a heat map of each network, and its busiest link heads the list", async () => {
  const { fabric } = tilesim(0, "torus", "run", "resnet18", "--arch", "wormhole-n150");
  const { network, from, to } = fabric.busiest_link;
  await withPage("torus", async (page) => {
    await page.selectOption("#fabric select", String(network));
    assert.equal(await page.locator("#fabric canvas").count(), 1);
    const names = await column(page, "fabric-parts", 1);
    assert.ok(names.slice(0, 24).includes(`(${from.join(", ")}) → (${to.join(", ")})`), String(names));
    assert.equal(names.filter((name) => name.startsWith("controller")).length, 12);
  });
});

test("a run's page shows the figures of report.json, and responds", async () => {
  /** @type {RunReport} */
  const report = tilesim(0, "resnet", "run", "resnet18");
  await withPage("resnet", async (page) => {
    assert.equal(await page.innerText(".badge"), "fits");
    assert.equal(await page.innerText("#validation p"), report.validation);
    for (const key of /** @type {const} */ (["samples_per_second", "seconds", "energy_joules", "area_mm2"])) {
      await assertFigure(page, key, report[key]);
    }
    await assertFigure(page, "share_of_peak", report.share_of_peak, 0.0005);
    await assertFigure(page, "peak_tile_bytes", report.memory.peak_tile_bytes);
    assert.deepEqual(
      await page.locator("#limits code").allInnerTexts(),
      report.limits.map((limit) => limit.try),
    );

    const cycles = report.layers.map((layer) => layer.cycles).sort((a, b) => b - a);
    assert.deepEqual((await column(page, "layers", 3)).map(amount), cycles);
    await page.click("#layers th:nth-child(3) button");
    assert.deepEqual((await column(page, "layers", 3)).map(amount), cycles.reverse());
    await page.fill("#layers input", "LOGITS");
    assert.deepEqual(await column(page, "layers", 1), ["logits"]);

    assert.deepEqual(await xRange(page, "timeline"), [0, report.cycles.total]);
    await page.hover("#timeline canvas");
    assert.match(await page.innerText("#timeline .readout"), /^Step \d+, .* cycles/);
    await page.click("#timeline button:text('Zoom in')");
    const [from, to] = await xRange(page, "timeline");
    assert.ok(from > 0 && to - from < report.cycles.total / 2);
    await page.dragAndDrop("#timeline canvas", "#timeline canvas", { targetPosition: { x: 200, y: 60 } });
    assert.ok((await xRange(page, "timeline"))[0] > from);

    assert.match(
      await page.innerText("#tensors h3"),
      new RegExp(`^Step ${report.memory.fullest_tile.step}:`),
    );
    await clickChart(page, "liveness", 5.5, 1e6);
    assert.match(await page.innerText("#tensors h3"), /^Step 5:/);
    assert.ok((await column(page, "tensors", 1)).includes("logits/kernel"));

    assert.match(await page.innerText("#map h3"), new RegExp(`^Tile ${report.memory.fullest_tile.tile}:`));
    await page.click("#map canvas", { position: { x: 3, y: 3 } });
    assert.match(await page.innerText("#map h3"), /^Tile 0:/);
  });
});

test("a model that does not fit shows what makes it fit, and its names stay text", async () => {
  /** @type {RunReport} */
  const report = tilesim(
    3,
    "overflow",
    "run",
    "awkward.yaml",
    "--set",
    "model.batch=8192",
    "--set",
    "arch.tiles.count=1",
  );
  await withPage("overflow", async (page) => {
    assert.equal(await page.innerText(".badge"), "does not fit");
    assert.equal(await page.title(), `${awkward}</title> on ipu-mk2 - tilesim`);
    assert.deepEqual((await column(page, "layers", 1)).sort(), [awkward, "=1+1"]);
    assert.ok(report.remedies.length > 0);
    assert.deepEqual(
      await column(page, "remedies", 1),
      report.remedies.map((remedy) => remedy.flags),
    );
  });
});

test("the page of a pod is under 10 MB, and shows its stages and links", async () => {
  spawnSync(program, ["run", "bert-large-train", "--out", "pod"], { cwd: folder });
  assert.ok(statSync(join(folder, "pod/report.html")).size < 10e6);
  await withPage("pod", async (page) => {
    assert.ok((await column(page, "links", 1)).includes("chip 0 → 1"));
    assert.equal(await page.locator("#memory option").count(), 4);
    const before = await page.innerText("#map .contents");
    await page.selectOption("#memory select", (await page.inputValue("#memory select")) === "0" ? "3" : "0");
    assert.notEqual(await page.innerText("#map .contents"), before);
  });
});

test("a comparison shows both runs", async () => {
  const a = tilesim(0, "a", "run", "awkward.yaml");
  const b = tilesim(0, "b", "run", "awkward.yaml", "--arch", "tpu-v4", "--set", "plan.placement=main");
  tilesim(0, "compared", "compare", "a", "b");
  await withPage("compared", async (page) => {
    await assertFigure(page, "seconds", b.seconds / a.seconds, 0.005);
    assert.equal(amount((await column(page, "totals", 2))[0]), a.cycles.total);
    assert.equal(amount((await column(page, "totals", 3))[0]), b.cycles.total);
    assert.ok((await column(page, "layers", 1)).includes(awkward));
  });
  await withPage("b", async (page) => {
    await assertFigure(page, "seconds", b.seconds);
    await page.selectOption("#tensors select", "main memory");
    assert.ok((await column(page, "tensors", 1)).includes(`${awkward}/kernel`));
  });
});

test("a sweep's page gives the command that reruns a point", async () => {
  writeFileSync(
    join(folder, "sweep.yaml"),
    `format: 1
models: [{name: "${awkward}", model: awkward.yaml}, mnist-mlp]
vary: {arch.tiles.count: [0, 2, 16, 64], arch.memory.tcm.size: [4 KiB, 624 KiB]}
constraints: {area_mm2: {max: 150}}
`,
  );
  /** @type {Sweep} */
  const sweep = tilesim(0, "swept", "sweep", "sweep.yaml");
  assert.deepEqual(JSON.parse(readFileSync(join(folder, "swept/results.json"), "utf8")), sweep);
  await withPage("swept", async (page) => {
    assert.deepEqual(await page.locator(".tabs button").allInnerTexts(), [awkward, "mnist-mlp"]);
    await page.click(".tabs button:text('mnist-mlp')");
    const winner = sweep.points[sweep.models[1].winner ?? -1];
    await assertFigure(page, "samples_per_second", winner.figures.samples_per_second);
    assert.equal(await page.innerText("#point code"), winner.command);

    const other = sweep.points[sweep.points.length - 1];
    await clickChart(page, "pareto", other.figures.area_mm2, other.figures.samples_per_second);
    await page.waitForSelector("#point :text('breaks a constraint')");
    assert.equal(await page.innerText("#point code"), other.command);

    await page.selectOption("#pareto select >> nth=1", "chips");
    assert.ok((await xRange(page, "pareto"))[1] <= 2);
    await page.click("#points tbody tr");
    assert.match(await page.innerText("#point"), /failed; .*out of range/);
  });
});

test("a validation's page plots every row, and lists the worst first", async () => {
  const row = { id: awkward, arch: "ipu-mk2", model: "awkward.yaml", cycles: 1 };
  writeFileSync(join(folder, "own.json"), JSON.stringify({ source: awkward, bound_percent: 5, rows: [row] }));
  /** @type {Validation} */
  const { sets } = tilesim(1, "validated", "validate", "mk1-reduce", "own.json");
  await withPage("validated", async (page) => {
    await assertFigure(page, "mk1-reduce", sets[0].time.mean_error, 0.0005);
    assert.equal((await column(page, "rows-0", 1))[0], sets[0].time.worst_row);
    const dots = await page.$eval("#set-0 canvas", (/** @type {HTMLCanvasElement} */ canvas) =>
      /** @type {{x: number, y: number}[]} */ (Chart.getChart(canvas)?.data.datasets[0].data ?? []).map(
        ({ x, y }) => [x, y],
      ),
    );
    assert.deepEqual(
      dots,
      sets[0].rows.map(({ measured, predicted }) => [measured, predicted]),
    );
    assert.deepEqual(await column(page, "rows-1", 1), [awkward]);
    assert.equal(await page.innerText('[data-figure="own"] .badge'), "past 5.0%");
  });
});
