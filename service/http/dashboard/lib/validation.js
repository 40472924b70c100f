// Validation of a form's fields. Every error is collected, so that each can be shown beside its field.

import { parseNumber, splitList } from "./numbers.js";

/** @typedef {{required?: boolean, integer?: boolean, positive?: boolean, min?: number}} NumberRules */

export class ValidationError extends Error {
  /** @param {Map<string, string>} errors Messages by field name; "" names the whole form. */
  constructor(errors) {
    super([...errors.values()].join(" "));
    this.errors = errors;
  }
}

export class Validator {
  /** @type {Map<string, string>} */
  errors = new Map();

  /** @param {import("./numbers.js").DecimalMark} decimalMark Resolves numbers such as `1.000`. */
  constructor(decimalMark = null) {
    this.decimalMark = decimalMark;
  }

  /**
   * Record the first error of a field.
   * @type {(field: string, message: string) => void}
   */
  addError(field, message) {
    if (!this.errors.has(field)) this.errors.set(field, message);
  }

  /**
   * Return the number in `text`, or null if it is empty or invalid.
   * @type {(field: string, text: string, rules?: NumberRules) => number | null}
   */
  readNumber(field, text, { required, integer, positive, min = -Infinity } = {}) {
    if (!required && !text.trim()) return null;
    try {
      const number = parseNumber(text, this.decimalMark);
      if (integer && !Number.isInteger(number)) throw new RangeError("Enter a whole number.");
      if (positive && number <= 0) throw new RangeError("Enter a number above 0.");
      if (number < min) throw new RangeError(`Enter at least ${min}.`);
      return number;
    } catch (error) {
      this.addError(field, /** @type {RangeError} */ (error).message);
      return null;
    }
  }

  /**
   * Return the numbers of a list that is separated by semicolons.
   * @type {(field: string, text: string, rules?: NumberRules) => number[]}
   */
  readNumbers(field, text, rules = {}) {
    if (rules.required && !text.trim()) this.addError(field, "Enter a number.");
    return splitList(text).map((item) => this.readNumber(field, item, { ...rules, required: true }) ?? 0);
  }

  throwIfInvalid() {
    if (this.errors.size) throw new ValidationError(this.errors);
  }
}
