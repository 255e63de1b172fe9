// The pages of compare, sweep, plan, generate, train and validate.
import assert from "node:assert/strict";
import { test } from "node:test";
import {
  amount,
  assertFigure,
  assertNear,
  clickAt,
  column,
  paintedIn,
  pixelAt,
  plotted,
  until,
  withPage,
  xRange,
} from "./browser.js";
import { awkward, csv, printed, read, tilesim, write } from "./program.js";

test("a comparison shows both runs, and only the layers that changed", async () => {
  const a = tilesim(0, "a", "run awkward.yaml");
  const b = tilesim(0, "b", "run awkward.yaml --arch tpu-v4 --set plan.placement=main");
  tilesim(0, "compared", "compare a b");
  const [before, after] = [csv("a/layers.csv"), csv("b/layers.csv")];
  const changed = before.filter((layer, at) => layer.cycles !== after[at].cycles);
  await withPage("compared", async (page) => {
    await assertFigure(page, "seconds", b.seconds / a.seconds, 0.005);
    assert.equal(amount((await column(page, "totals", "A"))[0]), a.cycles.total);
    assert.equal(amount((await column(page, "totals", "B"))[0]), b.cycles.total);
    assert.ok((await column(page, "layers", "layer")).includes(awkward));
    assert.equal(await page.innerText("#changed .hint"), `${changed.length} of 2 changed.`);
    const bars = await page.$eval(
      "#changed canvas",
      (/** @type {HTMLCanvasElement} */ canvas) => Chart.getChart(canvas)?.data.datasets[0].data,
    );
    assert.deepEqual(bars?.sort(), changed.map((layer) => layer.cycles).sort());
  });
});

test("two runs with equal layers: no layer changed", async () => {
  tilesim(0, "small", "run awkward.yaml");
  tilesim(0, "large", "run awkward.yaml --set arch.memory.tcm.size=1MiB");
  assert.deepEqual(csv("small/layers.csv"), csv("large/layers.csv"));
  assert.match(printed(0, "compare small large --out equal"), /no layer changed/);
  await withPage("equal", async (page) => {
    assert.equal(await page.innerText("#changed h2"), "No layer changed");
    assert.doesNotMatch(await page.innerText("main"), /differ most/);
  });
});

test("a sweep's table sorts sizes as numbers, and filters by bounds", async () => {
  write(
    "sizes.yaml",
    `format: 1
models: [awkward.yaml]
vary: {arch.tiles.count: [736, 1472], arch.memory.tcm.size: [1 MiB, 192 KiB, 624 KiB, 64 KiB, 500 kB]}
`,
  );
  tilesim(0, "sizes", "sweep sizes.yaml");
  const rows = csv("sizes/results.csv");
  const rising = ["64 KiB", "192 KiB", "500 kB", "624 KiB", "1 MiB"];
  await withPage("sizes", async (page) => {
    const sizes = () => column(page, "points", "memory.tcm.size");
    await page.click("#points button:text('memory.tcm.size')");
    assert.deepEqual(
      await sizes(),
      rising.flatMap((size) => [size, size]),
    );

    await page.getByLabel("Filter estimated area").fill("<600");
    const small = rows.filter((row) => row.area_mm2 < 600);
    assert.ok(small.length > 0 && small.length < rows.length);
    const tiles = await column(page, "points", "tiles.count");
    assert.deepEqual(
      (await sizes()).map((size, at) => `${tiles[at]} ${size}`).sort(),
      small.map((row) => `${row["arch.tiles.count"]} ${row["arch.memory.tcm.size"]}`).sort(),
    );
    await page.getByLabel("Filter estimated area").clear();
    await page.getByLabel("Filter memory.tcm.size").fill(">=192KiB <1 MiB");
    assert.deepEqual([...new Set(await sizes())], rising.slice(1, 4));
  });
});

test("a sweep's plot marks the winner and the chosen point, in the colours of its legend", async () => {
  tilesim(0, "llama", "sweep llama-tiles-or-memory");
  const rows = csv("llama/results.csv").filter((row) => row.model === "decode" && row.eligible === "true");
  const [winner, other] = rows.sort(
    (a, b) => b.samples_per_second - a.samples_per_second || a.area_mm2 - b.area_mm2,
  );
  await withPage("llama", async (page) => {
    /** @type {(row: Record<string, any>, reach: number) => Promise<Figures>} */
    const around = async (row, reach) => {
      const { x, y } = await pixelAt(page, "pareto", row.area_mm2, row.samples_per_second);
      return paintedIn(page, "pareto", [x - reach, y - reach, 2 * reach, 2 * reach]);
    };
    const marks = async (/** @type {Record<string, any>} */ row) => {
      const painted = await around(row, 18);
      return ["winner", "chosen"].filter((name) => painted[name] > 0);
    };
    for (const row of [winner, other])
      assert.equal((await around(row, 2))[row["arch.memory.main.bandwidth"]], 16);
    assert.deepEqual([await marks(winner), await marks(other)], [["winner", "chosen"], []]);
    await assertFigure(page, "samples_per_second", winner.samples_per_second);

    await clickAt(page, "pareto", other.area_mm2, other.samples_per_second);
    await page.mouse.move(0, 0);
    await until(() =>
      page.$eval(
        "#pareto canvas",
        (/** @type {HTMLCanvasElement} */ canvas) => !Chart.getChart(canvas)?.tooltip?.opacity,
      ),
    );
    assert.deepEqual([await marks(winner), await marks(other)], [["winner"], ["chosen"]]);
    assert.ok((await page.innerText("#point code")).includes(`tcm.size=${other["arch.memory.tcm.size"]}`));
  });
});

test("a sweep's page gives the command that reruns a point of any model", async () => {
  write(
    "sweep.yaml",
    `format: 1
models: [{name: "${awkward}", model: awkward.yaml}, mnist-mlp]
vary: {arch.tiles.count: [0, 2, 16, 64], arch.memory.tcm.size: [4 KiB, 624 KiB]}
constraints: {peak_tile_bytes: {max: 150000}}
`,
  );
  /** @type {Sweep} */
  const sweep = tilesim(0, "swept", "sweep sweep.yaml");
  assert.deepEqual(JSON.parse(read("swept/results.json")), sweep);
  await withPage("swept", async (page) => {
    assert.deepEqual(await page.locator(".tabs button").allInnerTexts(), [awkward, "mnist-mlp"]);
    await page.click(".tabs button:text('mnist-mlp')");
    assert.equal(await page.innerText("#point code"), sweep.points[sweep.models[1].winner ?? -1].command);

    await page.selectOption("#pareto select >> nth=1", "estimated area");
    const large = sweep.points.find((point) => point.model === 1 && point.status === "ok" && !point.eligible);
    assert.ok(large);
    await clickAt(page, "pareto", large.figures.area_mm2, large.figures.samples_per_second);
    assert.match(await page.innerText("#point .hint"), /^breaks a constraint/);
    assert.equal(await page.innerText("#point code"), large.command);

    await page.selectOption("#pareto select >> nth=1", "chips");
    const [from, to] = await xRange(page, "pareto");
    assert.ok(from < 1 && 1 < to && to < 3, `${from} to ${to}`);
    await page.click("#points tbody tr");
    assert.match(await page.innerText("#point"), /failed; .*out of range/);
  });
});

test("a plan's page ranks the candidates, and its command gives its figures", async () => {
  tilesim(0, "plans", "plan long-names.yaml --set arch.tiles.count=4 --chips 2 --global-batch 16");
  /** @type {PlanSearch} */
  const { candidates, others } = JSON.parse(read("plans/plan.json"));
  assert.ok(candidates.length > 1 && others.length > 0);
  await withPage("plans", async (page) => {
    /** @type {(section: string) => Promise<number>} */
    const rerun = async (section) =>
      tilesim(0, "rerun", (await page.innerText(`#${section} code`)).replace("tilesim ", ""))
        .samples_per_second;
    await assertFigure(page, "samples_per_second", await rerun("best"));
    const rates = (await column(page, "candidates", "samples a second")).map(amount);
    candidates.forEach((plan, at) => assertNear(rates[at], plan.samples_per_second, `plan ${at}`));
    await page.click("#candidates tbody tr >> nth=1");
    assertNear(rates[1], await rerun("candidates"), "the second plan");
    assert.deepEqual(
      await column(page, "others", "verdict"),
      others.map(({ verdict }) => verdict),
    );
  });
});

test("a plan's page names the fewest chips, if none fits", async () => {
  const small = "--set arch.tiles.count=2 --set arch.memory.tcm.size=256KiB --set model.units=1024";
  const { fewest_chips: fewest } = tilesim(
    3,
    "unfit",
    `plan long-names.yaml ${small} --chips 1 --global-batch 1`,
  );
  await withPage("unfit", async (page) => {
    assert.equal(await page.innerText("#none h2"), "No plan fits on 1 chip");
    await assertFigure(page, "chips", fewest.chips);
    assert.equal(await page.innerText("#best code"), fewest.command);
  });
});

test("a generation's page plots each decode step", async () => {
  const model = "llama-8b --arch tpu-v5e --set model.depth=2";
  tilesim(0, "tokens", `generate ${model} --prompt 100 --new 400`);
  /** @type {Generation} */
  const generation = JSON.parse(read("tokens/generation.json"));
  const last = tilesim(0, "last", `run ${model} --set model.context=499`);
  await withPage("tokens", async (page) => {
    for (const key of /** @type {const} */ ([
      "first_token_seconds",
      "seconds_per_token",
      "tokens_per_second",
    ]))
      await assertFigure(page, key, generation[key]);
    const dots = await plotted(page, "decoding");
    assert.deepEqual(
      dots,
      generation.simulated_steps.slice(1).map(({ context, seconds }) => [context, seconds]),
    );
    assert.deepEqual(dots.at(-1), [499, last.seconds]);
    await assertFigure(page, "peak_main_bytes", last.memory.peak_main_bytes);
  });

  tilesim(3, "too-large", `generate ${model} --set arch.memory.main.size=1GiB --prompt 16 --new 1`);
  await withPage("too-large", async (page) => {
    assert.match(await page.innerText("#capacity"), /^Why it does not fit\s+Main memory needs/);
  });
});

test("the page of a training draws its losses", async () => {
  write("rows.idx", Uint8Array.from([0, 0, 8, 2, 0, 0, 0, 48, 0, 0, 0, 64, ...Array(3072).keys()]));
  /** @type {{losses: number[]}} */
  const { losses } = tilesim(
    0,
    "trained",
    "train long-names.yaml --set arch.tiles.count=8 --data x=rows.idx",
  );
  assert.equal(losses.length, 12);
  await withPage("trained", async (page) => {
    assert.deepEqual(
      await plotted(page, "losses"),
      losses.map((loss, at) => [at + 1, loss]),
    );
  });
});

test("a validation's page plots every row's time and memory, and lists the worst first", async () => {
  const row = { id: awkward, arch: "ipu-mk2", model: "awkward.yaml", cycles: 1, total_bytes: 1e6 };
  write("own.json", JSON.stringify({ source: awkward, bound_percent: 5, rows: [row] }));
  /** @type {Validation} */
  const { sets } = tilesim(1, "validated", "validate mk1-reduce own.json");
  await withPage("validated", async (page) => {
    await assertFigure(page, "mk1-reduce", sets[0].time.mean_error, 0.0005);
    assert.equal((await column(page, "rows-0", "row"))[0], sets[0].time.worst_row);
    const dots = await page.$eval("#set-0 canvas", (/** @type {HTMLCanvasElement} */ canvas) =>
      Chart.getChart(canvas)
        ?.data.datasets.slice(0, -1)
        .flatMap(({ data }) => /** @type {{x: number, y: number}[]} */ (data).map(({ x, y }) => [x, y])),
    );
    assert.deepEqual(
      dots?.sort(),
      sets[0].rows.map(({ measured, predicted }) => [measured, predicted]).sort(),
    );
    assert.deepEqual(await column(page, "rows-1", "row"), [awkward]);
    assert.equal(await page.innerText('[data-figure="own"] .badge'), "past 5.0%");

    const predicted = sets[1].rows[0].total_bytes?.predicted ?? 0;
    const error = `${(100 * (predicted / 1e6 - 1)).toFixed(1)}%`;
    assert.deepEqual(await plotted(page, "memory-1"), [[1e6, predicted]]);
    assert.deepEqual(await column(page, "memory-rows-1", "error"), [`+${error}`]);
    assert.ok((await page.innerText('[data-figure="own"]')).includes(`memory ${error}`));
    assert.equal(await page.locator("#memory-0").count(), 0);
  });
});
