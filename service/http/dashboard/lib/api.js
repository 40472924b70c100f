// HTTP requests, with timeouts, retries and idempotency keys. Paths are relative, so a proxy may add a prefix.

import { createRandomId, getToken } from "./storage.js";

const REQUEST_TIMEOUT_MS = 20_000;
/** For uploads, downloads and answers that need a model fit. */
export const LONG_TIMEOUT_MS = 300_000;
const RETRY_DELAYS_MS = [500, 1000, 2000, 4000, 8000];
const TRANSIENT_STATUSES = [408, 429, 502, 503, 504];

/** The server refused the request. */
export class ApiError extends Error {
  /**
   * @param {number} status
   * @param {{code?: string, detail?: string}} problem
   */
  constructor(status, { code = "", detail = "" }) {
    super(detail);
    this.status = status;
    this.code = code;
  }
}

/** The request got no definite answer, so a write may or may not have been stored. */
export class ConnectionError extends Error {}

/** @type {(error: unknown, code: string) => boolean} */
export const hasErrorCode = (error, code) => error instanceof ApiError && error.code === code;

/** @type {(milliseconds: number) => Promise<void>} */
export const sleep = (milliseconds) => new Promise((resolve) => setTimeout(resolve, milliseconds));

/**
 * Return the path of a study's resource. Empty entries of `query` are omitted.
 * @type {(name: string, resource?: string, query?: Record<string, Scalar | undefined>) => string}
 */
export function getStudyPath(name, resource = "", query = {}) {
  const entries = Object.entries(query).filter(([, value]) => value !== undefined && value !== "");
  const search = new URLSearchParams(entries.map(([key, value]) => [key, String(value)]));
  return `studies/${encodeURIComponent(name)}${resource && `/${resource}`}${search.size ? `?${search}` : ""}`;
}

/**
 * Send one request and return its whole body, which the timeout also covers.
 * @type {(path: string, init?: RequestInit, timeoutMs?: number) => Promise<Blob>}
 */
async function sendRequest(path, init = {}, timeoutMs = REQUEST_TIMEOUT_MS) {
  const controller = new AbortController();
  const timer = setTimeout(() => controller.abort(), timeoutMs);
  const headers = new Headers(init.headers);
  if (getToken()) headers.set("Authorization", `Bearer ${getToken()}`);
  try {
    const response = await fetch(path, { ...init, headers, signal: controller.signal, cache: "no-store" });
    if (response.ok) return await response.blob();
    if (TRANSIENT_STATUSES.includes(response.status)) throw new ConnectionError(`status ${response.status}`);
    const isProblem = response.headers.get("Content-Type")?.includes("json");
    throw new ApiError(response.status, isProblem ? await response.json() : {});
  } catch (error) {
    throw error instanceof ApiError ? error : new ConnectionError(path, { cause: error });
  } finally {
    clearTimeout(timer);
  }
}

/** @type {(path: string, init?: RequestInit, timeoutMs?: number) => Promise<Blob>} */
async function sendWithRetries(path, init, timeoutMs) {
  for (const delayMs of RETRY_DELAYS_MS) {
    try {
      return await sendRequest(path, init, timeoutMs);
    } catch (error) {
      if (error instanceof ApiError) throw error;
      dispatchEvent(new Event("requestretry"));
      await sleep(delayMs);
    }
  }
  return sendRequest(path, init, timeoutMs);
}

/**
 * Read a resource. There are no retries, because the page is polled.
 * @template T
 * @param {string} path
 * @param {number} [timeoutMs]
 * @returns {Promise<T>}
 */
export const getJson = async (path, timeoutMs) => JSON.parse(await (await sendRequest(path, {}, timeoutMs)).text());

/**
 * Send a write. Its idempotency key is kept until the server answers, so that neither an automatic retry nor a
 * second click, even after a reload, is stored twice.
 * @template T
 * @param {string} path
 * @param {object | File} body
 * @param {{contentType?: string, keyScope?: Scalar}} options `keyScope` distinguishes requests with equal bodies.
 * @returns {Promise<T>}
 */
export async function post(path, body, { contentType = "application/json", keyScope = "" } = {}) {
  const isFile = body instanceof File;
  const payload = isFile ? body : JSON.stringify(body);
  const identity = isFile ? [body.name, body.size, body.lastModified] : String(payload).slice(0, 10_000);
  const storageKey = `key:${JSON.stringify([path, keyScope, identity])}`;
  const key = sessionStorage.getItem(storageKey) ?? createRandomId();
  sessionStorage.setItem(storageKey, key);
  const init = { method: "POST", body: payload, headers: { "Content-Type": contentType, "Idempotency-Key": key } };
  try {
    const reply = await sendWithRetries(path, init, isFile ? LONG_TIMEOUT_MS : REQUEST_TIMEOUT_MS);
    sessionStorage.removeItem(storageKey);
    return JSON.parse(await reply.text());
  } catch (error) {
    if (error instanceof ApiError && error.status < 500) sessionStorage.removeItem(storageKey);
    throw error;
  }
}

/**
 * Delete a study. A retry finds it missing, which counts as success.
 * @param {string} name
 */
export async function deleteStudy(name) {
  try {
    await sendWithRetries(getStudyPath(name), { method: "DELETE" });
  } catch (error) {
    if (!hasErrorCode(error, "study_not_found")) throw error;
  }
}

/**
 * Save a resource as a file. A plain link could not carry the token.
 * @type {(path: string, fileName: string) => Promise<void>}
 */
export async function downloadFile(path, fileName) {
  const href = URL.createObjectURL(await sendWithRetries(path, {}, LONG_TIMEOUT_MS));
  Object.assign(document.createElement("a"), { href, download: fileName }).click();
  setTimeout(() => URL.revokeObjectURL(href), 60_000);
}
