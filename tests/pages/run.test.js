// The page of a run: its figures, its memory and its layers.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  amount,
  assertFigure,
  assertNear,
  clickAt,
  coloursAt,
  column,
  cornerOf,
  paintedIn,
  pixelAt,
  pointAt,
  until,
  withPage,
  xRange,
  zoomTo,
} from "./browser.js";
import { awkward, csv, tilesim } from "./program.js";

/** @typedef {import("playwright-core").Page} Page */

/** @type {RunReport} */
const resnet = tilesim(0, "resnet", "run resnet50 --set model.batch=16");
/** @type {RunReport} */
const llama = tilesim(3, "llama", "run llama-8b --arch tpu-v5e --set model.batch=8");

/** The position of the first row with most of `key`. @type {(rows: Record<string, any>[], key: string) => number} */
const peakOf = (rows, key) => rows.reduce((best, row, at) => (row[key] > rows[best][key] ? at : best), 0);

/** Each item's column must be as high, in each colour, as its row says, at both of its sides. @type {(page: Page, section: string, rows: Record<string, any>[], total: string, items: number[]) => Promise<void>} */
async function assertFlatColumns(page, section, rows, total, items) {
  const unit = rows[items[0]][total];
  const [floor, level] = [await pixelAt(page, section, 0, 0), await pixelAt(page, section, 0, unit)];
  const pixelsPerByte = (floor.y - level.y) / unit;
  for (const item of items) {
    for (const side of [-0.35, 0.35]) {
      const { x } = await pixelAt(page, section, item + side, 0);
      const painted = await paintedIn(page, section, [x, 0, 1, floor.y + 1]);
      let height = 0;
      for (const [name, pixels] of Object.entries(painted)) {
        if (/^(capacity|chosen)/.test(name)) continue;
        height += pixels;
        const want = rows[item][`${name.replace(" ", "_")}_bytes`];
        if (want !== undefined) assertNear(pixels, want * pixelsPerByte, `${name} at ${item}`, 1);
      }
      assertNear(height, rows[item][total] * pixelsPerByte, `the height at ${item}`, 1);
    }
  }
}

test("a run's page shows the figures of report.json and the layers of layers.csv", async () => {
  await withPage("resnet", async (page) => {
    assert.equal(await page.innerText(".badge"), "fits");
    assert.equal(await page.innerText("#validation p"), resnet.validation);
    for (const key of /** @type {const} */ (["samples_per_second", "seconds", "energy_joules", "area_mm2"]))
      await assertFigure(page, key, resnet[key]);
    await assertFigure(page, "share_of_peak", resnet.share_of_peak, 0.0005);
    await assertFigure(page, "peak_tile_bytes", resnet.memory.peak_tile_bytes);
    assert.deepEqual(
      await page.locator("#limits code").allInnerTexts(),
      resnet.limits.map((limit) => limit.try),
    );

    const largest = resnet.memory.fullest_tile.largest_tensors;
    assert.equal(largest.length, 10);
    assert.deepEqual(
      await column(page, "largest", "tensor"),
      largest.map(({ name }) => name),
    );
    (await column(page, "largest", "bytes on the tile")).forEach((text, at) =>
      assertNear(amount(text), largest[at].bytes, text),
    );

    const cycles = csv("resnet/layers.csv")
      .map((layer) => layer.cycles)
      .sort((a, b) => b - a);
    assert.deepEqual((await column(page, "layers", "cycles")).map(amount), cycles);
    await page.click("#layers button:text-is('cycles')");
    assert.deepEqual((await column(page, "layers", "cycles")).map(amount), cycles.reverse());
    await page.getByLabel("Filter share").fill(">2");
    const slow = cycles.filter((own) => own > 0.02 * resnet.cycles.total);
    assert.ok(slow.length > 0);
    assert.deepEqual((await column(page, "layers", "cycles")).map(amount), slow);
    await page.getByLabel("Filter share").clear();
    await page.getByLabel("Filter layer").fill("LOGITS");
    assert.deepEqual(await column(page, "layers", "layer"), ["logits"]);
  });
});

test("zoomed in, the steps and the tiles are flat, and equal liveness.csv and tiles.csv", async () => {
  const items = Array.from({ length: 17 }, (_, at) => 49 + at);
  await withPage("resnet", async (page) => {
    for (const [section, file, total] of [
      ["liveness", "liveness", "live_bytes"],
      ["memory", "tiles", "peak_bytes"],
    ]) {
      await zoomTo(page, section, 49, 65);
      assert.deepEqual(await xRange(page, section), [48.5, 65.5]);
      await assertFlatColumns(page, section, csv(`resnet/${file}.csv`), total, items);
    }
  });
});

for (const out of ["resnet", "llama"]) {
  test(`${out}: a click chooses the step that is drawn, and a button goes to the peak`, async () => {
    const steps = csv(`${out}/liveness.csv`);
    const peak = peakOf(steps, "live_bytes");
    await withPage(out, async (page) => {
      const chosen = async () => Number((await page.innerText("#tensors h3")).match(/^Step (\d+):/)?.[1]);
      const corner = await cornerOf(page, "liveness");
      const [start, end] = [
        await pixelAt(page, "liveness", 0, 0),
        await pixelAt(page, "liveness", steps.length - 1, steps[peak].live_bytes),
      ];
      const pixelsPerByte = (start.y - end.y) / steps[peak].live_bytes;
      const seen = new Set();
      for (let click = 0; click < 56; ++click) {
        const x = Math.round(start.x + ((click + 0.5) * (end.x - start.x)) / 56);
        const painted = Object.entries(await paintedIn(page, "liveness", [x, 0, 1, start.y + 1]));
        await page.mouse.click(Math.ceil(corner.x + x), corner.y + start.y - 5);
        const step = await chosen();
        seen.add(step);
        const height = painted.reduce(
          (all, [name, pixels]) => all + (/^(capacity|chosen)/.test(name) ? 0 : pixels),
          0,
        );
        // The dashed lines of the capacity and of the chosen step may hide some pixels.
        const isUnderRule = Math.abs(step - peak) * (end.x - start.x) < 6 * steps.length;
        if (!isUnderRule) assertNear(height, steps[step].live_bytes * pixelsPerByte, `step ${step}`, 3);
      }
      assert.equal(seen.size, 56);

      await clickAt(page, "liveness", peak, steps[peak].live_bytes / 2);
      assert.equal(await page.innerText("#tensors h3"), `Step ${peak}: ${steps[peak].name}`);
      await zoomTo(page, "liveness", 0, 9);
      await clickAt(page, "liveness", 5, 1e6);
      assert.equal(await chosen(), 5);
      await page.click("#liveness button:text('Go to the peak')");
      assert.equal(await chosen(), peak);
      assertNear(amount(await page.innerText("#tensors .hint")), steps[peak].live_bytes, "the peak");
      const [from, to] = await xRange(page, "liveness");
      assert.ok(from < peak && peak < to && to - from <= 40);
    });
  });
}

test("a model that overflows main memory says so, and with what", async () => {
  const { memory } = llama;
  await withPage("llama", async (page) => {
    assert.equal(await page.innerText(".badge"), "does not fit");
    assert.deepEqual(await page.locator(".stat.over .label").allInnerTexts(), ["Main memory"]);
    assert.equal(await page.innerText(".card h2"), "Why it does not fit");
    const gauge = page.locator("#capacity .split").first();
    assert.equal(
      await gauge.locator(".line").textContent(),
      `Main memoryneeds ${(memory.peak_main_bytes / 2 ** 30).toFixed(2)} of 16 GiB`,
    );
    const parts = await gauge.locator(".swatch").allInnerTexts();
    assert.deepEqual(
      parts.map((part) => part.split("\n")[0]),
      ["weights", "cache", "activations"],
    );
    const [weights, cache, activations] = parts.map((part) => amount(part.split("\n")[1]));
    assertNear(
      weights,
      2 * csv("llama/layers.csv").reduce((all, layer) => all + layer.parameters, 0),
      "weights",
    );
    // Keys and values, of 32 layers, 8 sequences, 2,048 positions and 8 heads of 128, in float16.
    assertNear(cache, 2 * 32 * 8 * 2048 * 8 * 128 * 2, "the cache");
    assertNear(activations, memory.main_use.activations_bytes, "activations");

    await page.selectOption("#tensors select", "main memory");
    assert.ok((await column(page, "tensors", "tensor")).includes("logits/kernel"));
  });
});

test("a model that overflows a tile shows what makes it fit, and its names stay text", async () => {
  /** @type {RunReport} */
  const report = tilesim(3, "overflow", "run awkward.yaml --set model.batch=8192 --set arch.tiles.count=1");
  await withPage("overflow", async (page) => {
    assert.deepEqual(await page.locator(".stat.over .label").allInnerTexts(), ["Fullest tile"]);
    assert.equal(await page.title(), `${awkward}</title> on ipu-mk2 - tilesim`);
    assert.deepEqual((await column(page, "layers", "layer")).sort(), [awkward, "=1+1"]);
    assert.ok(report.remedies.length > 0);
    assert.deepEqual(
      await column(page, "remedies", "flags"),
      report.remedies.map((remedy) => remedy.flags),
    );
  });
});

test("a click on a layer finds it on the timeline, also where its turns are summed up", async () => {
  const layers = csv("llama/layers.csv");
  await withPage("llama", async (page) => {
    for (const name of ["decoder_1/gate", "decoder_20/gate", "logits"]) {
      await page.locator("#layers").getByText(name, { exact: true }).click();
      const stretches = Number((await page.innerText("#timeline .found")).match(/ of (\d+)$/)?.[1]);
      let cycles = 0;
      for (let stretch = 0; stretch < stretches; ++stretch) {
        if (stretch > 0) await page.click("#timeline button:text('Next')");
        const [, layer, length, start] =
          (await page.innerText("#timeline .readout")).match(/^Layer (.*): (\S+) cycles? from (\S+)$/) ?? [];
        const [from, to] = await xRange(page, "timeline");
        assert.equal(layer, name);
        assert.ok(
          from <= amount(start) && amount(start) + amount(length) <= to && to - from <= 4 * amount(length),
        );
        cycles += amount(length);
      }
      assert.equal(cycles, layers.find((layer) => layer.name === name)?.cycles);
    }

    await page.locator("#layers").getByText("decoder_20/gate", { exact: true }).click();
    await page.keyboard.press("ArrowDown");
    assert.match(await page.innerText("#timeline .readout"), /^Many steps of decoder_20\/gate, summed up: /);
  });
});

test("the timeline's readout follows the pointer, and clears over empty space", async () => {
  await withPage("llama", async (page) => {
    assert.deepEqual(await xRange(page, "timeline"), [0, llama.cycles.total]);
    await pointAt(page, "timeline", llama.cycles.total / 1000, "tiles");
    const [, step, text] = (await page.innerText("#timeline .readout")).match(/^Step (\d+), (.*)/) ?? [];
    assert.ok(text.startsWith(csv("llama/liveness.csv")[Number(step)].name), text);
    await pointAt(page, "timeline", llama.cycles.total / 1000, "stores");
    assert.equal(await page.innerText("#timeline .readout"), "");
  });
});

test("the wheel scrolls the page over a chart, and zooms it only with Ctrl", async () => {
  await withPage("resnet", async (page) => {
    for (const section of ["timeline", "memory", "liveness"]) {
      const whole = await xRange(page, section);
      const hover = () => pointAt(page, section, whole[1] / 2, 0);
      await hover();
      const top = await page.evaluate(() => scrollY);
      await page.mouse.wheel(0, -100);
      await until(async () => (await page.evaluate(() => scrollY)) === top - 100);
      assert.deepEqual(await xRange(page, section), whole);

      await hover();
      await page.keyboard.down("Control");
      await page.mouse.wheel(0, -400);
      await page.keyboard.up("Control");
      await until(async () => (await xRange(page, section))[0] > 0);
      const [from] = await xRange(page, section);
      await page.mouse.down();
      await pointAt(page, section, from + whole[1] / 20, 0);
      await page.mouse.up();
      assert.ok((await xRange(page, section))[0] > from);
    }
  });
});

for (const colorScheme of /** @type {const} */ (["light", "dark"])) {
  test(`${colorScheme}: the fullest tile stands out most on the map, and a click chooses a tile`, async () => {
    const sizes = csv("resnet/tiles.csv").map((tile) => tile.peak_bytes);
    const [fullest, emptiest] = [Math.max(...sizes), Math.min(...sizes)].map((size) => sizes.indexOf(size));
    /** @param {Page} page */
    const check = async (page) => {
      assert.match(await page.innerText("#map h3"), new RegExp(`^Tile ${fullest}:`));
      const [width, shown] = await page.$eval("#map canvas", (/** @type {HTMLCanvasElement} */ map) => [
        map.width,
        map.clientWidth,
      ]);
      const columns = 55; // Of the 1,472 tiles.
      const centres = [fullest, emptiest].map((tile) => ({
        x: (((tile % columns) + 0.5) * width) / columns,
        y: ((Math.floor(tile / columns) + 0.5) * width) / columns,
      }));
      const card = await page.$eval(
        "#map",
        (node) => getComputedStyle(node).backgroundColor.match(/\d+/g)?.map(Number) ?? [],
      );
      const [most, least] = (await coloursAt(page, "map", centres)).map((colour) =>
        Math.hypot(...colour.map((part, at) => part - card[at])),
      );
      assert.ok(most > 2 * least && least > 30, `${most} and ${least} from the background`);
      await page.click("#map canvas", {
        position: { x: (centres[1].x * shown) / width, y: (centres[1].y * shown) / width },
      });
      const [name, size] = (await page.innerText("#map h3")).split(": ");
      assert.equal(name, `Tile ${emptiest}`);
      assertNear(amount(size), sizes[emptiest], name);
    };
    await withPage("resnet", check, { colorScheme });
  });
}

test("a torus's heat map and its list equal fabric.csv", async () => {
  const { fabric } = tilesim(0, "torus", "run resnet18 --arch wormhole-n150");
  const [columns, rows] = fabric.shape;
  await withPage("torus", async (page) => {
    for (const network of [0, 1]) {
      await page.selectOption("#fabric select", String(network));
      const used = csv("torus/fabric.csv").filter(
        (part) => part.bytes > 0 && (part.kind === "controller" || part.network === network),
      );
      const [names, busy] = [
        await column(page, "fabric-parts", "part"),
        await column(page, "fabric-parts", "busy"),
      ];
      assert.equal(names.length, used.length);
      for (const { kind, from_x, from_y, to_x, to_y, busy_share } of used) {
        const name =
          kind === "link"
            ? `(${from_x}, ${from_y}) → (${to_x}, ${to_y})`
            : `controller (${from_x}, ${from_y})`;
        assertNear(amount(busy[names.indexOf(name)]), busy_share, name, 0.00051);
      }

      const links = used.filter((part) => part.kind === "link").sort((a, b) => a.busy_cycles - b.busy_cycles);
      const [width, height] = await page.$eval("#fabric canvas", (/** @type {HTMLCanvasElement} */ map) => [
        map.width,
        map.height,
      ]);
      const pitch = height / (rows + 2);
      const middles = links.map(({ from_x, from_y, to_x, to_y }) => {
        const [dx, dy] = [to_x - from_x, to_y - from_y].map((steps) =>
          Math.abs(steps) > 1 ? -Math.sign(steps) : steps,
        );
        return {
          x: width / 2 + (from_x - (columns - 1) / 2 + 0.5 * dx - 0.1 * dy) * pitch,
          y: (from_y + 1.5 + 0.5 * dy + 0.1 * dx) * pitch,
        };
      });
      const greens = (await coloursAt(page, "fabric", middles)).map((colour) => colour[1]);
      assert.deepEqual(
        greens,
        [...greens].sort((a, b) => b - a),
        "a busier link is darker",
      );
      assert.ok(greens[0] - greens[greens.length - 1] > 50);
    }
  });
});
