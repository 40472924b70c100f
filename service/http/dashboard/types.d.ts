// The server's replies, as far as the dashboard reads them, and the types that its modules share.

type Scope = "read" | "run" | "admin";
type Direction = "minimize" | "maximize";
type TrialStatus = "pending" | "complete" | "failed" | "abandoned" | "pruned";
type Scalar = string | number | boolean;
type Params = Record<string, Scalar | number[]>;
type Conditions = Record<string, Scalar[]>;

interface Parameter {
  name: string;
  type: "float" | "int" | "choice";
  low?: number | null;
  high?: number | null;
  log?: boolean;
  step?: number | null;
  max_move?: number | null;
  size?: number | null;
  values?: Scalar[];
  retired?: Scalar[] | null;
  /** The values of an ordered choice by rank, if that differs from their indices. */
  order?: Scalar[] | null;
  vectors?: number[][] | null;
  ordered?: boolean;
  when?: Conditions | null;
}

interface Limits {
  min?: number | null;
  max?: number | null;
}

interface Outcome extends Limits {
  name: string;
  direction?: Direction | null;
  target?: number | null;
  safe?: boolean;
}

interface Constraint extends Limits {
  weights: Record<string, number | number[]>;
}

interface Definition {
  name: string;
  parameters: Parameter[];
  pool?: { dim: number } | null;
  outcomes: Outcome[];
  direction?: Direction;
  constraints: Constraint[];
  forbidden?: Conditions[] | null;
  start?: Params | (number | null)[] | string | null;
  budget?: number | null;
  max_steps?: number | null;
  lease_seconds?: number | null;
  sources?: string[] | null;
  seed?: number;
  explore: boolean;
  repeats: boolean;
  drift: boolean;
}

type StatusCounts = Partial<Record<TrialStatus, number>>;

interface Study extends Definition {
  study_id: string;
  paused: boolean;
  counts: StatusCounts;
  candidates: number | null;
  best: Trial | null;
  revision: number;
  created_at: string;
}

interface StudySummary {
  name: string;
  objectives: string[];
  paused: boolean;
  done: boolean;
  budget: number | null;
  counts: StatusCounts;
  best_value: number | null;
  last_activity_at: string;
}

interface Point {
  params?: Params | null;
  candidate?: string | null;
  data?: unknown;
}

interface TrialVersion extends Point {
  status: TrialStatus;
  value: number | null;
  values: Record<string, number | null> | null;
  sem: number | Record<string, number> | null;
  note: string | null;
  excluded: boolean;
}

interface Trial extends TrialVersion {
  trial: number;
  revision: number;
  expired: boolean;
  stage: string | null;
  feasible: boolean | null;
  suggested: Point | null;
  reports?: { step: number; value: number | null }[] | null;
  history: (TrialVersion & { until: string })[];
  asked_at: string | null;
  told_at: string | null;
  expires_at: string | null;
}

interface TrialPage {
  trials: Trial[];
  total: number;
}

interface AskReply {
  trials: Trial[];
  done: boolean;
  reason: string | null;
}

interface ImportReply {
  added: number;
  told: number;
  unchanged: number;
  skipped: number;
  notices: string[];
  ignored_columns: string[];
  preview: { action: "added" | "told" | "unchanged" | "skipped"; trial: Trial | null }[];
}

interface Estimate {
  mean: number | null;
  low: number | null;
  high: number | null;
}

interface Prediction extends Estimate {
  outcomes?: Record<string, Estimate> | null;
  feasible_probability?: number | null;
}

interface Alternative extends Prediction, Point {
  trial: number | null;
}

interface Recommendation extends Alternative {
  values: Record<string, number | null> | null;
  alternatives: Alternative[];
  front: Trial[] | null;
  stop: { recommended: boolean; reason: string; regret_bound: number | null } | null;
  reason: string | null;
}

interface Effect {
  name: string;
  importance: number;
  curve: { value: Scalar; mean: number; low: number; high: number }[];
  near_optimal_range: { low?: number | null; high?: number | null; values?: Scalar[] | null } | null;
}

interface ModelFit {
  r_squared: number;
  coverage: number;
  noise: number;
  points: { trial: number; observed: number; predicted: number }[];
}

interface Effects {
  parameters: Effect[];
  fit: ModelFit | null;
  reason: string | null;
}

interface Progress {
  trial: number[];
  values: Record<string, (number | null)[]>;
  feasible: (boolean | null)[];
  eligible: boolean[];
  failed: number[];
  pruned: number[];
  best: (number | null)[] | null;
  hypervolume: number[] | null;
  front: number[] | null;
}

interface LearningCurve {
  trial: number;
  status: TrialStatus;
  steps: number[];
  values: number[];
}

/** What an element can contain. Strings become text nodes; `false`, `null` and `undefined` are skipped. */
type Content = Node | string | number | false | null | undefined | Content[];

/** Attribute values by name, and event listeners under `on` plus the event's name. */
type Attributes = Record<string, Scalar | null | undefined | ((event: never) => unknown)>;

interface Page {
  title: string;
  element: HTMLElement;
  /** Fetch the page's data again and show what changed. */
  update(): Promise<void>;
}

interface PageContext {
  scope: Scope;
  /** Update the page now; with `force`, even if the study is unchanged. Never rejects. */
  refresh(options?: { force?: boolean }): Promise<void>;
}

interface StudyContext extends PageContext {
  /** The latest version of the study. */
  study: Study;
}

interface Tab {
  element: HTMLElement;
  /** Show the data of `context.study`, which has changed. */
  update(): Promise<void>;
}

interface ChartPoint {
  x: number;
  /** NaN puts the point in a lane below the plot. */
  y: number;
  trial?: number;
  low?: number;
  high?: number;
}

interface ChartSeries {
  /** The legend's entry. Series with the same label share one. */
  label: string;
  /** The CSS class that sets the color. */
  className: string;
  mark: "circle" | "cross" | "square" | "diamond" | "line" | "steps";
  points: ChartPoint[];
}

interface ChartAxis {
  label: string;
  /** The values that the axis must cover, apart from outliers. Defaults to those of all points. */
  values?: number[];
  /** Keep outliers inside the axis. */
  isFullRange?: boolean;
  isLog?: boolean;
  isInteger?: boolean;
  /** Names of the coordinates 0, 1, ... */
  categories?: string[];
}

interface ChartSpec {
  description: string;
  x: ChartAxis;
  y: ChartAxis;
  series: ChartSeries[];
  height?: number;
  hasLegend?: boolean;
  onSelect?(trial: number): void;
}

// The study editor's state. Numbers are kept as typed, and rows refer to each other by `id`, so a rename is safe.

interface ChoiceDraft {
  id: string;
  text: string;
  descriptors: string;
  isRetired?: boolean;
  /** The stored value, if this row came from a study. */
  original?: Scalar;
}

interface ConditionDraft {
  parameterId: string;
  /** The selected values of a choice. */
  choiceIds: string[];
  /** The selected values of an int parameter, as a list. */
  integers: string;
}

interface ParameterDraft {
  id: string;
  name: string;
  type: Parameter["type"];
  low: string;
  high: string;
  step: string;
  maxMove: string;
  size: string;
  /** A number, a list for a block, or a choice's `id`. */
  start: string;
  log: boolean;
  ordered: boolean;
  hasDescriptors: boolean;
  choices: ChoiceDraft[];
  when: ConditionDraft[];
}

interface OutcomeDraft {
  name: string;
  goal: Direction | "target" | "none";
  target: string;
  min: string;
  max: string;
  safe: boolean;
  isStored: boolean;
}

interface ConstraintDraft {
  terms: { parameterId: string; weight: string }[];
  min: string;
  max: string;
}

interface StudyDraft {
  name: string;
  space: "parameters" | "pool";
  poolDimension: string;
  startCandidate: string;
  parameters: ParameterDraft[];
  outcomes: OutcomeDraft[];
  constraints: ConstraintDraft[];
  forbidden: ConditionDraft[][];
  sources: string[];
  budget: string;
  maxSteps: string;
  leaseMinutes: string;
  seed: string;
  explore: boolean;
  repeats: boolean;
  drift: boolean;
}

interface Editor {
  draft: StudyDraft;
  /** The study that is being edited, or null for a new one. */
  study: Study | null;
  /** Rebuild the form after a structural change, and focus the control with this name or key. */
  render(focusKey?: string): void;
}
