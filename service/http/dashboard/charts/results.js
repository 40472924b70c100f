// Chart specifications of a study's results: progress, the Pareto front and learning curves.

import { getObjectives, STATUS_LABELS } from "../lib/study.js";

/** @type {Record<string, Omit<ChartSeries, "points">>} */
const STYLES = {
  result: { label: "Result", className: "result", mark: "circle" },
  dominated: { label: "Other result", className: "muted", mark: "circle" },
  infeasible: { label: "Infeasible", className: "infeasible", mark: "square" },
  ineligible: { label: "Not counted", className: "ineligible", mark: "circle" },
  failed: { label: STATUS_LABELS.failed, className: "failed", mark: "cross" },
  pruned: { label: STATUS_LABELS.pruned, className: "pruned", mark: "square" },
  best: { label: "Best reading", className: "best", mark: "diamond" },
  front: { label: "On the front", className: "best front", mark: "circle" },
};

/**
 * Group the complete trials into series. `getPoint` returns null for a trial that is not drawn.
 * @param {Progress} progress
 * @param {(index: number) => {x: number | null, y: number | null}} getPoint
 * @param {(trial: number) => string} getEligibleStyle
 * @returns {ChartSeries[]}
 */
function groupResults(progress, getPoint, getEligibleStyle) {
  /** @type {Record<string, ChartSeries>} */
  const series = Object.fromEntries(Object.entries(STYLES).map(([key, style]) => [key, { ...style, points: [] }]));
  for (const [index, trial] of progress.trial.entries()) {
    const { x, y } = getPoint(index);
    const ineligibleStyle = progress.feasible[index] === false ? "infeasible" : "ineligible";
    const style = progress.eligible[index] ? getEligibleStyle(trial) : ineligibleStyle;
    if (x !== null && y !== null) series[style].points.push({ x, y, trial });
  }
  return Object.values(series);
}

/**
 * Return a step line through the entries at which `values` changes.
 * @type {(label: string, trials: number[], values: (number | null)[]) => ChartSeries}
 */
function createStepSeries(label, trials, values) {
  const points = values.flatMap((y, index) =>
    y !== null && (y !== values[index - 1] || index === values.length - 1) ? { x: trials[index], y } : [],
  );
  return { label, className: "best", mark: "steps", points };
}

/**
 * Describe the results of `objective` in order, or the hypervolume if `objective` is null.
 * @type {(study: Study, progress: Progress, objective: string | null, isFullRange: boolean) => ChartSpec}
 */
export function createProgressSpec(study, progress, objective, isFullRange) {
  const values = objective === null ? (progress.hypervolume ?? []) : (progress.values[objective] ?? []);
  const front = new Set(progress.front);
  const results = groupResults(
    progress,
    (index) => ({ x: progress.trial[index], y: objective === null ? null : (values[index] ?? null) }),
    (trial) => (trial === study.best?.trial ? "best" : front.has(trial) ? "front" : "result"),
  );
  /** @type {(style: "failed" | "pruned") => ChartSeries} */
  const createLaneSeries = (style) => ({
    ...STYLES[style],
    points: progress[style].map((x) => ({ x, y: NaN, trial: x })),
  });
  const line =
    objective === null
      ? createStepSeries("Hypervolume", progress.trial, values)
      : createStepSeries("Best so far", progress.trial, progress.best ?? []);
  return {
    description: `${objective ?? "Hypervolume"} by trial`,
    x: { label: "Trial", isInteger: true, isFullRange: true },
    y: { label: objective ?? "Hypervolume", isFullRange },
    series: [line, createLaneSeries("pruned"), createLaneSeries("failed"), ...results],
  };
}

/**
 * Describe two objectives against each other.
 * @type {(progress: Progress, objectives: string[], isFullRange: boolean) => ChartSpec}
 */
export function createFrontSpec(progress, [xName, yName], isFullRange) {
  const front = new Set(progress.front);
  const results = groupResults(
    progress,
    (index) => ({ x: progress.values[xName]?.[index] ?? null, y: progress.values[yName]?.[index] ?? null }),
    (trial) => (front.has(trial) ? "front" : "dominated"),
  );
  // With more objectives, the front is not a curve in this projection.
  const isCurve = Object.keys(progress.values).length === 2;
  const frontPoints = results.flatMap(({ label, points }) => (isCurve && label === STYLES.front.label ? points : []));
  return {
    description: `${yName} against ${xName}`,
    x: { label: xName, isFullRange },
    y: { label: yName, isFullRange },
    height: 340,
    series: [
      { label: "", className: "reference", mark: "line", points: frontPoints.sort((a, b) => a.x - b.x) },
      ...results,
    ],
  };
}

/** @type {(study: Study, curves: LearningCurve[], isFullRange?: boolean) => ChartSpec} */
export function createLearningCurveSpec(study, curves, isFullRange = false) {
  const objective = getObjectives(study)[0].name;
  /** @type {Record<TrialStatus, string>} */
  const classNames = { complete: "result", pending: "running", pruned: "muted", failed: "failed", abandoned: "muted" };
  /** @param {LearningCurve} curve */
  const isBest = (curve) => curve.trial === study.best?.trial;
  return {
    description: `${objective} by step`,
    x: { label: "Step", isInteger: true, isFullRange: true, values: [1, study.max_steps ?? 1] },
    y: { label: objective, isFullRange },
    series: curves
      .toSorted((a, b) => Number(isBest(a)) - Number(isBest(b)))
      .map((curve) => ({
        label: isBest(curve) ? "Best" : STATUS_LABELS[curve.status],
        className: isBest(curve) ? "best" : classNames[curve.status],
        mark: "line",
        points: curve.steps.map((x, index) => ({ x, y: curve.values[index], trial: curve.trial })),
      })),
  };
}
