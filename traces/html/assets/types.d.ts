// The data that the C++ writers put into the pages.
declare const Chart: typeof import("chart.js").Chart;

type Figures = Record<string, number>;

interface Layer {
  name: string;
  op: string;
  cycles: number;
  flops: number;
  parameters: number;
  activities: Figures;
  exchange_bytes: number;
  main_bytes: number;
  plan: string;
}

interface Collective {
  name: string;
  op: string;
  algorithm: string;
  members: number;
  bytes: number;
  runs: number;
  cycles: number;
  bytes_per_second: number;
}

/** report.json. */
interface RunReport {
  model: string;
  arch: string;
  validation: string;
  settings: Record<string, string>;
  chips: number;
  tiles_per_chip: number;
  clock_hertz: number;
  cycles: Figures;
  seconds: number;
  samples: number;
  samples_per_second: number;
  tokens?: number;
  tokens_per_second?: number;
  flops: number;
  peak_flops_per_second: number;
  share_of_peak: number;
  parameters: number;
  memory: {
    fits: boolean;
    tile_capacity_bytes: number;
    peak_tile_bytes: number;
    main_capacity_bytes: number;
    peak_main_bytes: number;
    shared_capacity_bytes: number;
    peak_shared_bytes: number;
    main_use: Figures;
    fullest_tile: {
      stage: number;
      tile: number;
      step: number;
      bytes: Figures;
      largest_tensors: { name: string; bytes: number }[];
    };
  };
  pod: {
    replicas: number;
    stages: number;
    tensor_parallel: number;
    context_parallel: number;
    expert_parallel: number;
    topology: string;
    bubble_share: number;
    collectives: Collective[];
  };
  decisions: { obstacles: string[] };
  losses?: number[];
  accuracy?: number;
  traffic: Figures;
  fabric: { topology: string; shape?: [number, number] };
  notes: string[];
  layers: Layer[];
  energy_joules: number;
  watts: number;
  area_mm2: number;
  energy_parts: Figures;
  area_parts: Figures;
  limits: { cause: string; share: number; of: string; most_in: string; try: string; gain?: number }[];
  remedies: { flags: string; samples_per_second: number; chips: number }[];
}

type Columns = Record<string, number[]>;
type NamedColumns = Columns & { name: string[] };

interface RunData {
  report: RunReport;
  chips: Columns;
  main_bytes_per_second: number;
  exchange_bytes_per_second: number;
  steps: NamedColumns;
  /** Stage after stage. */
  tiles: Columns;
  /** `place` is 0 for the tiles, 1 for main memory and 2 for shared memory. */
  variables: NamedColumns;
  links: Columns;
  /** The links and controllers of a mesh, and where its tiles stand. */
  fabric: { parts: Columns; tiles: Columns };
  /** An event starts `gap` cycles after the one before it ends. Its `step` is -1 if it sums up many. */
  timeline: { is_whole: boolean; lanes: { stage: number; engine: string; events: Columns }[] };
}

/** generation.json. */
interface Generation {
  validation: string;
  settings: Record<string, string>;
  chips: number;
  sequences: number;
  prompt: number;
  new: number;
  first_token_seconds: number;
  seconds_per_token: number;
  tokens_per_second: number;
  seconds: number;
  joules_per_token: number;
  cache_bytes: number;
  memory: { weight_bytes: number; cache_bytes: number; activation_bytes: number };
  simulated_steps: { context: number; seconds: number }[];
  notes: string[];
  tokens?: number[][];
}

interface FoundPlan {
  set: Record<string, string>;
  chips: number;
  seconds: number;
  samples: number;
  samples_per_second: number;
  limit: string;
  command: string;
}

/** plan.json. */
interface PlanSearch {
  model: string;
  arch: string;
  goal: { chips: number; global_batch: number; max_seconds: number };
  best: FoundPlan | null;
  candidates: FoundPlan[];
  others: { name: string; verdict: string }[];
  plans: number;
  plans_run: number;
  fewest_chips?: FoundPlan;
}

interface ComparedRun {
  path: string;
  model: string;
  arch: string;
  settings: string;
  fits: boolean;
}

interface ComparedFigure {
  name: string;
  a: number | null;
  b: number | null;
  ratio: number | null;
}

interface ComparedTensor {
  name: string;
  largest_difference: number | null;
  relative_error: number | null;
  same_argmax: number;
}

/** The output of `compare --json`. */
interface Comparison {
  a: ComparedRun;
  b: ComparedRun;
  totals: ComparedFigure[];
  memory: ComparedFigure[];
  layers: ComparedFigure[];
  values: ComparedTensor[];
}

interface SweepPoint {
  model: number;
  values: string[];
  status: "ok" | "does_not_fit" | "failed" | "skipped";
  figures: Figures;
  eligible: boolean;
  pareto: boolean;
  limit: string;
  message: string;
  command: string;
}

/** results.json. */
interface Sweep {
  sweep: string;
  keys: string[];
  constraints: { figure: string; min: number | null; max: number | null }[];
  objectives: { figure: string; maximize: boolean }[];
  models: {
    name: string;
    winner: number | null;
    upsets: { price: string; factor: number; winner: number | null }[];
  }[];
  points: SweepPoint[];
}

interface Errors {
  rows: number;
  mean_error: number;
  bias: number;
  worst_error: number;
  worst_row: string;
}

interface Prediction {
  id: string;
  arch: string;
  unit: "seconds" | "cycles" | "bytes";
  measured: number;
  predicted: number;
  error: number;
  fits: boolean;
  held_out: boolean;
  total_bytes?: { measured: number; predicted: number };
}

interface ValidatedSet {
  name: string;
  provenance: string;
  source: string;
  caveats: string;
  bound: number | null;
  within_bound: boolean;
  time: Errors;
  held_out: Errors | null;
  baseline: Errors | null;
  total_bytes: Errors | null;
  rows: Prediction[];
}

/** validation.json. */
interface Validation {
  sets: ValidatedSet[];
  fitted: {
    file: string;
    keys: { key: string; before: string; after: string; at_bound: boolean; least: string; most: string }[];
  }[];
  warnings: string[];
}
