// Parsing and formatting of numbers, and the scales of charts.

import assert from "node:assert/strict";
import { test } from "node:test";
import { computeExtent, computeTicks, createScale } from "../../service/http/dashboard/charts/scale.js";
import { createDistinctFormatter, formatEstimate, formatNumber } from "../../service/http/dashboard/lib/format.js";
import { formatForInput, inferDecimalMark, parseNumber } from "../../service/http/dashboard/lib/numbers.js";
import { createSettingFormatter } from "../../service/http/dashboard/lib/study.js";

test("an ambiguous number is refused with both spellings, unless other fields show the decimal mark", () => {
  assert.throws(() => parseNumber("1.000"), /Type 1 or 1000\./);
  assert.throws(() => parseNumber("100,000"), /Type 100 or 100000\./);
  assert.throws(() => parseNumber("1,234"), /Type 1,2340 or 1234\./);
  assert.equal(parseNumber("1.000", inferDecimalMark(["0,5", "7"])), 1000);
  assert.equal(parseNumber("1.000", inferDecimalMark(["0.5"])), 1);
  assert.equal(inferDecimalMark(["0.5", "0,5"]), null);
});

test("a number in an input field parses back exactly", () => {
  for (const number of [1.125, -45.275, 0.1 + 0.2, 1e-9, 1.5e21, 1000, 0]) {
    assert.equal(parseNumber(formatForInput(number)), number);
  }
});

test("each number gets the fewest digits that distinguish it", () => {
  const numbers = [45.2753215001654, 0.300000012345, 0.300000027891, 1234567.891];
  const formatDistinct = createDistinctFormatter(numbers);
  assert.deepEqual(
    numbers.map((number) => formatDistinct(number)),
    ["45.28", "0.30000001", "0.30000003", "1234568"],
  );
  assert.equal(formatNumber(9.91e37), "9.91e37");
});

test("a setting is shown to a thousandth of its range", () => {
  const parameter = { name: "frequency", type: "float", low: 1e6, high: 1e6 + 1 };
  const formatSetting = createSettingFormatter({ label: "frequency", parameter }, []);
  assert.equal(formatSetting({ params: { frequency: 1000000.123456 } }), "1000000.123");
  assert.equal(formatSetting({ params: {} }), "–");
});

test("an estimate is rounded to the width of its interval", () => {
  assert.deepEqual(formatEstimate({ mean: 91.2345, low: 88.0123, high: 94.1987 }), {
    mean: "91.2",
    interval: "88.0 to 94.2",
  });
  assert.deepEqual(formatEstimate({ mean: 0.87, low: 0.87, high: 0.87 }), { mean: "0.87", interval: "" });
});

test("an axis omits outliers, but keeps a wide spread of ordinary values", () => {
  const values = Array.from({ length: 30 }, (_, index) => 50 + index);
  assert.deepEqual(computeExtent([...values, 8700, -9.9e37]), [50, 79]);
  assert.deepEqual(computeExtent([...values, 8700], true), [50, 8700]);
  assert.deepEqual(computeExtent([1, 2, 9.9e37]), [1, 2]);
  assert.deepEqual(computeExtent([10, 50, 50.1, 90]), [10, 90]);
});

test("ticks are round, and a scale stays finite for any values", () => {
  assert.deepEqual(computeTicks(-0.03, 0.62, 3), [0, 0.2, 0.4, 0.6]);
  assert.deepEqual(createScale({ label: "", isLog: true }, [0.2, 5], 3).ticks, [0.2, 0.5, 1, 2, 5]);
  for (const values of [[], [0], [5, 5], [-1.7e308, 1.7e308], [1, 1 + 2 ** -52], [1e-320, 2e-320]]) {
    const { ticks, toFraction } = createScale({ label: "" }, values, 5);
    assert.ok([...ticks, ...values.map(toFraction)].every(Number.isFinite), String(values));
  }
});
