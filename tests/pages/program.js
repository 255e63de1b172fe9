// Runs build/tilesim in a folder of its own, and reads the files that it writes there.
import assert from "node:assert/strict";
import { spawnSync } from "node:child_process";
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";
import { pathToFileURL } from "node:url";

const program = resolve("build/tilesim");
const folder = mkdtempSync(join(tmpdir(), "tilesim-pages-"));
process.on("exit", () => rmSync(folder, { recursive: true }));

/** @type {(name: string, content: string | Uint8Array) => void} */
export const write = (name, content) => writeFileSync(join(folder, name), content);

/** @type {(name: string) => string} */
export const read = (name) => readFileSync(join(folder, name), "utf8");

/** @type {(out: string) => string} */
export const pageUrl = (out) => pathToFileURL(join(folder, out, "report.html")).href;

/** @type {(status: number, line: string) => string} */
export function printed(status, line) {
  const done = spawnSync(program, line.split(" "), { cwd: folder, encoding: "utf8", maxBuffer: 2 ** 28 });
  assert.equal(done.status, status, done.stderr);
  return done.stdout;
}

/** Returns the command's JSON. @type {(status: number, out: string, line: string) => any} */
export const tilesim = (status, out, line) => JSON.parse(printed(status, `${line} --json --out ${out}`));

/** The rows of a CSV file, by its headings. Numbers are numbers. @type {(name: string) => Record<string, any>[]} */
export function csv(name) {
  const [headings, ...rows] = read(name)
    .trimEnd()
    .split("\n")
    .map((line) =>
      [...`${line},`.matchAll(/(?:"((?:[^"]|"")*)"|([^,]*)),/g)].map(
        ([, quoted, plain]) => quoted?.replaceAll('""', '"') ?? plain,
      ),
    );
  return rows.map((cells) =>
    Object.fromEntries(cells.map((cell, at) => [headings[at], isNaN(+cell) || cell === "" ? cell : +cell])),
  );
}

export const awkward = "</script><img src=x onerror=alert(1)><!--";
write(
  "awkward.yaml",
  `format: 1
name: "${awkward}</title>"
params: {batch: 4}
inputs: {x: {shape: [$batch, 64]}}
layers: [{name: "${awkward}", op: dense, units: 64}, {name: "=1+1", op: relu}]
`,
);

/** A small model that trains, with names as TensorFlow gives them. */
export const scope = "StatefulPartitionedCall/sequential_1/transformer_encoder_block_11/feed_forward_network";
write(
  "long-names.yaml",
  `format: 1
params: {batch: 4, units: 96}
inputs: {x: {shape: [$batch, 64]}}
layers:
  - {name: ${scope}/dense_1/Tensordot/MatMul, op: dense, units: $units, activation: relu}
  - {name: ${scope}/dense_2/Tensordot/MatMul, op: dense, units: 64, activation: relu}
  - {name: ${scope.replaceAll("/", "_")}_logits, op: dense, units: 32}
  - {name: loss, op: reduce_mean}
training: {loss: loss, optimizer: sgd}
`,
);

/** Writes a page of every kind from small inputs, and returns their folders. @returns {string[]} */
export function writeEveryKind() {
  const model = "long-names.yaml --set arch.tiles.count=8";
  write("rows.idx", Uint8Array.from([0, 0, 8, 2, 0, 0, 0, 16, 0, 0, 0, 64, ...Array(1024).keys()]));
  write(
    "small-sweep.yaml",
    `format: 1
models: [long-names.yaml, mnist-mlp]
vary: {arch.tiles.count: [8, 16], arch.exchange.bytes_per_cycle: [2, 4]}
`,
  );
  const row = { id: scope, arch: "ipu-mk2", model: "awkward.yaml", cycles: 9000, total_bytes: 3e6 };
  write("timings.json", JSON.stringify({ rows: [row, { ...row, id: "other", cycles: 2000 }] }));
  const commands = {
    pod: `run ${model} --set plan.stages=2 --set plan.replicas=2 --set plan.micro_batches=4`,
    mesh: "run long-names.yaml --arch wormhole-n150 --set model.units=512",
    compare: "compare pod mesh",
    train: `train ${model} --data x=rows.idx`,
    sweep: "sweep small-sweep.yaml",
    plan: `plan ${model} --chips 2 --global-batch 8`,
    generate: "generate llama-8b --arch tpu-v5e --set model.depth=1 --prompt 16 --new 8",
    validate: "validate timings.json",
  };
  for (const [out, line] of Object.entries(commands)) tilesim(0, out, line);
  return Object.keys(commands);
}
