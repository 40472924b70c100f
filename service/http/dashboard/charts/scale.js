// Axis ranges and ticks.

/** At most this fraction of the values, at each end, can count as outliers. */
const OUTLIER_FRACTION = 0.05;
/** An outlier lies this many ranges of the other values beyond them. A small sample needs a wider gap. */
const OUTLIER_GAP = 4;
const SMALL_SAMPLE_GAP = 20;
const SMALL_SAMPLE_SIZE = 10;
const PADDING_FRACTION = 0.06;
/** Larger magnitudes are clamped, so that the difference of two values cannot overflow. */
const MAX_MAGNITUDE = 1e300;

/**
 * Return the least and the greatest of the finite `values`, without outliers unless `isFullRange`.
 * @type {(values: number[], isFullRange?: boolean) => [number, number]}
 */
export function computeExtent(values, isFullRange = false) {
  const sorted = Float64Array.from(new Set(values.filter(Number.isFinite))).sort();
  const last = sorted.length - 1;
  if (last < 0) return [0, 1];
  if (isFullRange || last < 2) return [sorted[0], sorted[last]];
  const trimCount = Math.ceil(OUTLIER_FRACTION * sorted.length);
  const [innerLow, innerHigh] = [sorted[trimCount], sorted[last - trimCount]];
  const isSmall = sorted.length < SMALL_SAMPLE_SIZE;
  const gapBelow = isSmall ? SMALL_SAMPLE_GAP * (sorted[last] - innerLow) : OUTLIER_GAP * (innerHigh - innerLow);
  const gapAbove = isSmall ? SMALL_SAMPLE_GAP * (innerHigh - sorted[0]) : gapBelow;
  const inliers = sorted.filter((value) => value >= innerLow - gapBelow && value <= innerHigh + gapAbove);
  return [inliers[0], inliers[inliers.length - 1]];
}

/**
 * Return about `count` round numbers from `low` to `high`.
 * @type {(low: number, high: number, count: number, minStep?: number) => number[]}
 */
export function computeTicks(low, high, count, minStep = 0) {
  const roughStep = Math.max((high - low) / count, minStep);
  const magnitude = 10 ** Math.floor(Math.log10(roughStep));
  const step = magnitude * ([1, 2, 5].find((factor) => 1.4 * factor * magnitude >= roughStep) ?? 10);
  const first = Math.ceil(low / step);
  const length = Math.min(Math.floor(high / step) - first + 1, 4 * count);
  return Array.from({ length }, (_, index) => Number(((first + index) * step).toPrecision(15)));
}

/**
 * Return ticks from `10 ** low` to `10 ** high`, for a range of few powers of ten.
 * @type {(low: number, high: number) => number[]}
 */
function computeLogTicks(low, high) {
  const exponents = Array.from(
    { length: Math.ceil(high) - Math.floor(low) + 1 },
    (_, index) => Math.floor(low) + index,
  );
  const ticks = exponents
    .flatMap((exponent) => (high - low < 2 ? [1, 2, 5] : [1]).map((factor) => Number(`${factor}e${exponent}`)))
    .filter((tick) => tick >= 10 ** low && tick <= 10 ** high);
  return ticks.length > 1 ? ticks : computeTicks(10 ** low, 10 ** high, 3);
}

/** @typedef {{ticks: number[], contains: (value: number) => boolean, toFraction: (value: number) => number}} Scale */

/**
 * Create the scale of an axis. `toFraction` maps a value to [0, 1], and an outlier to the nearest end.
 * @type {(axis: ChartAxis, values: number[], tickCount: number) => Scale}
 */
export function createScale({ isLog, isInteger, isFullRange, categories }, values, tickCount) {
  const transform = isLog ? Math.log10 : (/** @type {number} */ value) => clamp(value, -MAX_MAGNITUDE, MAX_MAGNITUDE);
  const [min, max] = computeExtent(values.map(transform), isFullRange);
  const padding = categories ? 0.5 : PADDING_FRACTION * (max - min) || (isInteger ? 1 : Math.abs(min) / 10 || 1);
  const [low, high] = [min - padding, max + padding];
  let ticks = computeTicks(low, high, tickCount, isInteger || isLog || categories ? 1 : 0);
  if (isLog) ticks = ticks.length > 2 ? ticks.map((tick) => Number(`1e${tick}`)) : computeLogTicks(low, high);
  return {
    ticks: categories ? [...categories.keys()] : ticks.filter((tick) => !(isInteger && min >= 0 && tick < 0)),
    contains: (value) => transform(value) >= low && transform(value) <= high,
    toFraction: (value) => clamp((transform(value) - low) / (high - low), 0, 1),
  };
}

/** @type {(value: number, low: number, high: number) => number} */
export const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
