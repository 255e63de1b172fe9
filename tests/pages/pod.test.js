// The page of a run on many chips, against chips.csv.
import assert from "node:assert/strict";
import { test } from "node:test";
import { amount, assertNear, column, paintedIn, pixelAt, pointAt, withPage, xRange } from "./browser.js";
import { csv, read, tilesim } from "./program.js";

/** @typedef {import("playwright-core").Page} Page */

/** @type {(values: number[]) => number} */
const mean = (values) => values.reduce((all, value) => all + value) / values.length;

/** Each stage's lane must be filled to the run's end, in the shares of its first chip. @type {(page: Page, out: string, report: RunReport) => Promise<void>} */
async function assertLanes(page, out, { cycles: { total }, pod }) {
  assert.deepEqual(await xRange(page, "timeline"), [0, total]);
  for (let stage = 0; stage < pod.stages; ++stage) {
    const chip = csv(`${out}/chips.csv`).find((row) => row.stage === stage) ?? {};
    const lane = `stage ${stage} tiles`;
    const [start, end] = [
      await pixelAt(page, "timeline", 0, lane),
      await pixelAt(page, "timeline", total, lane),
    ];
    const pitch = start.y - (await pixelAt(page, "timeline", 0, `stage ${stage} layers`)).y;
    /** @type {(from: number, width: number) => Promise<Figures>} */
    const painted = (from, width) => paintedIn(page, "timeline", [from, start.y - pitch / 2, width, pitch]);
    /** @type {(pixels: Figures) => number} */
    const area = (pixels) => Object.values(pixels).reduce((all, count) => all + count);
    const pixels = await painted(start.x, end.x - start.x);
    assertNear(
      area(pixels) / (end.x - start.x),
      area(await painted(start.x + 1, 1)),
      `${lane}'s height`,
      0.1,
    );
    const others = chip.compute_cycles + chip.exchange_cycles + chip.sync_cycles + chip.dma_cycles;
    const want = {
      compute: chip.compute_cycles,
      bubble: chip.bubble_cycles,
      link: total - chip.bubble_cycles - others,
    };
    for (const [name, cycles] of Object.entries(want))
      assertNear((pixels[name] ?? 0) / area(pixels), cycles / total, `${name} in ${lane}`, 0.015);
  }
}

test("a pipeline's page shows each stage's busy time, the bottleneck, the bubbles and the collectives", async () => {
  /** @type {RunReport} */
  const report = tilesim(0, "bert", "run bert-large-train");
  const { total } = report.cycles;
  const chips = csv("bert/chips.csv");
  const busy = [0, 1, 2, 3].map((stage) =>
    mean(chips.filter((chip) => chip.stage === stage).map((chip) => total - chip.bubble_cycles)),
  );
  assert.ok(read("bert/report.html").length < 10e6);
  await withPage("bert", async (page) => {
    assert.deepEqual((await column(page, "stages", "busy cycles")).map(amount), busy.map(Math.round));
    const summary = await page.innerText("#stages .hint");
    assert.match(summary, new RegExp(`Stage ${busy.indexOf(Math.max(...busy))} is the bottleneck`));
    assert.ok(
      summary.includes(`${((100 * mean(chips.map((chip) => chip.bubble_cycles))) / total).toFixed(1)}%`),
      summary,
    );

    const collectives = report.pod.collectives.map(({ cycles, runs }) => cycles * runs).sort((a, b) => b - a);
    assert.ok(collectives.length > 0);
    assert.deepEqual((await column(page, "collectives", "all cycles")).map(amount), collectives);
    const [paths, moved] = [await column(page, "links", "path"), await column(page, "links", "bytes")];
    for (const link of csv("bert/links.csv"))
      assertNear(
        amount(moved[paths.indexOf(`chip ${link.from} → ${link.to}`)]),
        link.bytes,
        "a link's bytes",
      );

    await assertLanes(page, "bert", report);
    // The last stage starts by waiting for the first micro-batch.
    await pointAt(page, "timeline", total / 100, "stage 3 tiles");
    assert.match(await page.innerText("#timeline .readout"), /^Bubble/);

    for (const stage of [0, 3]) {
      await page.selectOption("#memory select", String(stage));
      const sizes = csv("bert/tiles.csv").flatMap((tile) => (tile.stage === stage ? tile.peak_bytes : []));
      assertNear(
        amount((await page.innerText("#map h3")).split(": ")[1]),
        Math.max(...sizes),
        "the fullest tile",
      );
    }
  });
});

test("a run with more events than a trace keeps is drawn to its end", async () => {
  const plan = "--set plan.stages=2 --set plan.tensor_parallel=2 --set plan.micro_batches=4096";
  const report = tilesim(0, "long", `run long-names.yaml --set arch.tiles.count=8 ${plan}`);
  const events = csv("long/liveness.csv").reduce((all, step) => all + (step.cycles > 0 ? step.runs : 0), 0);
  assert.ok(events > 200_000, `only ${events} events`);
  await withPage("long", (page) => assertLanes(page, "long", report));
});
