// Parsing of typed numbers, by the rules of the server's table reader.

/** `1.234` and `1,234` may have three decimals or a thousands separator. */
const AMBIGUOUS_NUMBER = /^[+-]?[1-9]\d{0,2}[.,]\d{3}$/;

/** @type {(decimalMark: string, groupMark: string) => RegExp} */
const createNumberPattern = (decimalMark, groupMark) =>
  new RegExp(
    `^[+-]?(?=[${decimalMark}]?\\d)(\\d*|[1-9]\\d{0,2}([${groupMark} '’]\\d{3})+)([${decimalMark}]\\d*)?([eE][+-]?\\d+)?$`,
  );

const PATTERNS = { ".": createNumberPattern(".", ","), ",": createNumberPattern(",", ".") };

/** @typedef {"." | "," | null} DecimalMark */

/** @param {string} text */
const normalizeText = (text) => text.replaceAll("−", "-").replaceAll(/\s/g, " ").trim();

/** @param {string} text */
const findMatchingMarks = (text) => /** @type {const} */ ([".", ","]).filter((mark) => PATTERNS[mark].test(text));

/**
 * Return the one decimal mark that `texts` use unambiguously, or null.
 * @type {(texts: string[]) => DecimalMark}
 */
export function inferDecimalMark(texts) {
  const candidates = texts.map((text) => findMatchingMarks(normalizeText(text)));
  const marks = new Set(candidates.filter((matching) => matching.length === 1).flat());
  return marks.size === 1 ? [...marks][0] : null;
}

/**
 * Parse a typed number. `decimalMark` resolves an ambiguous one.
 * @type {(typedText: string, decimalMark?: DecimalMark) => number}
 * @throws {RangeError} With a message for the user.
 */
export function parseNumber(typedText, decimalMark = null) {
  const text = normalizeText(typedText);
  const mark = AMBIGUOUS_NUMBER.test(text) ? decimalMark : findMatchingMarks(text)[0];
  if (mark === undefined) throw new RangeError(text ? `“${text}” is not a number.` : "Enter a number.");
  if (mark === null) {
    const asDecimal = text.endsWith("0") ? text.replace(/[.,]?0+$/, "") : `${text}0`;
    throw new RangeError(
      `“${text}” could have decimals or thousands. Type ${asDecimal} or ${text.replace(/[.,]/, "")}.`,
    );
  }
  const number = Number(text.replaceAll(new RegExp(`[^\\d${mark}eE+-]`, "g"), "").replace(",", "."));
  if (!Number.isFinite(number)) throw new RangeError(`“${text}” is too large.`);
  return number;
}

/**
 * Return text for an input field that parses back to exactly `number`.
 * @param {number | null | undefined} number
 */
export function formatForInput(number) {
  const text = String(number ?? "");
  return AMBIGUOUS_NUMBER.test(text) ? `${text}0` : text;
}

/**
 * Split a list of numbers at semicolons and tabs.
 * @param {string} text
 */
export const splitList = (text) => (text.trim() ? text.trim().split(/[;\t]/) : []);
