// Display of numbers and times.

const MIN_DIGITS = 4;
const MAX_DIGITS = 15;
/** A number with at most this many digits was probably typed, and is shown whole. */
const TYPED_DIGITS = 6;
export const MISSING = "–";

/** @type {(number: number, digits: number) => number} */
const roundToDigits = (number, digits) => Number(number.toPrecision(Math.min(Math.max(digits, 1), MAX_DIGITS)));

/** @param {number} number */
const getExponent = (number) => Math.floor(Math.log10(Math.abs(number) || 1));

/**
 * Format with `digits` significant digits, but keep the whole integer part of a number below 1e9.
 * @type {(number: number | null | undefined, digits?: number) => string}
 */
export function formatNumber(number, digits = MIN_DIGITS) {
  if (number == null) return MISSING;
  const exponent = getExponent(number);
  if (exponent >= 9 || exponent < -5) return roundToDigits(number, digits).toExponential().replace("e+", "e");
  return String(roundToDigits(number, Math.max(digits, exponent + 1)));
}

/**
 * Return the significant digits that show `number` to within `resolution`.
 * @type {(number: number, resolution: number) => number}
 */
export const countDigits = (number, resolution) =>
  resolution > 0 ? getExponent(number) - getExponent(resolution) + 1 : MAX_DIGITS;

/**
 * Return a formatter that gives each of `numbers` the fewest digits that distinguish it from the others.
 * @type {(numbers: unknown[]) => (number: number | null | undefined, minDigits?: number) => string}
 */
export function createDistinctFormatter(numbers) {
  const sorted = [...new Set(numbers.filter((number) => typeof number === "number"))].sort((a, b) => a - b);
  const indices = new Map(sorted.map((number, index) => [number, index]));
  return (number, minDigits = MIN_DIGITS) => {
    if (number == null) return MISSING;
    const index = indices.get(number) ?? -2;
    const neighbors = [sorted[index - 1], sorted[index + 1]].filter((neighbor) => neighbor !== undefined);
    let digits = Math.max(minDigits, roundToDigits(number, TYPED_DIGITS) === number ? TYPED_DIGITS : MIN_DIGITS);
    while (
      digits < MAX_DIGITS &&
      neighbors.some((other) => formatNumber(other, digits) === formatNumber(number, digits))
    ) {
      digits++;
    }
    return formatNumber(number, digits);
  };
}

/** Format one measured value. */
export const formatReading = createDistinctFormatter([]);

/**
 * Format an estimate to two digits of its interval's half-width. `interval` is "" if it has no width.
 * @type {(estimate: Estimate) => {mean: string, interval: string}}
 */
export function formatEstimate({ mean, low, high }) {
  if (mean == null || low == null || high == null || low === high) return { mean: formatReading(mean), interval: "" };
  const resolution = (high - low) / 20;
  const decimals = -getExponent(resolution);
  const [meanText, lowText, highText] = [mean, low, high].map((number) =>
    decimals > 0 && decimals <= 5
      ? number.toFixed(decimals).replace(/^-(?=[0.]+$)/, "")
      : formatNumber(number, Math.min(countDigits(number, resolution), 8)),
  );
  return { mean: meanText, interval: lowText === highText ? "" : `${lowText} to ${highText}` };
}

/** @param {number} fraction */
export function formatPercent(fraction) {
  const percent = Math.round(100 * fraction);
  if (percent === 100 && fraction < 1) return ">99%";
  return percent === 0 && fraction > 0 ? "<1%" : `${percent}%`;
}

const COUNT_FORMAT = new Intl.NumberFormat("en");

/** @type {(count: number, noun: string, plural?: string) => string} */
export const formatCount = (count, noun, plural = `${noun}s`) =>
  `${COUNT_FORMAT.format(count)} ${count === 1 ? noun : plural}`;

const TIME_FORMAT = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/** @param {string} isoTime */
export const formatTime = (isoTime) => TIME_FORMAT.format(new Date(isoTime));

const RELATIVE_FORMAT = new Intl.RelativeTimeFormat("en");
const UNIT_SECONDS = /** @type {const} */ ([
  ["year", 31_557_600],
  ["month", 2_629_800],
  ["day", 86_400],
  ["hour", 3600],
  ["minute", 60],
]);

/**
 * Format a time in the past, such as "3 hours ago".
 * @param {string} isoTime
 */
export function formatAge(isoTime) {
  const seconds = (Date.now() - Date.parse(isoTime)) / 1000;
  const unit = UNIT_SECONDS.find(([, length]) => seconds >= length);
  return unit ? RELATIVE_FORMAT.format(-Math.floor(seconds / unit[1]), unit[0]) : "just now";
}
