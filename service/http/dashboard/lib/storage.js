// State that survives a reload: the token, drafts, and idempotency keys.

const DRAFT_PREFIX = "draft:";

/** Return 128 random bits as text. `crypto.randomUUID` is not available over plain HTTP. */
export const createRandomId = () => crypto.getRandomValues(new BigUint64Array(2)).join("-");

export const getToken = () => sessionStorage.getItem("token");

/** @param {string} token */
export const setToken = (token) => sessionStorage.setItem("token", token);

/** Forget the token, and the drafts that were typed with it. */
export function clearSession() {
  sessionStorage.clear();
  for (const key of Object.keys(localStorage)) if (key.startsWith(DRAFT_PREFIX)) localStorage.removeItem(key);
}

/**
 * Return the draft saved under `key`, or `fallback`.
 * @template T
 * @param {string} key
 * @param {T} fallback
 * @returns {T}
 */
export const loadDraft = (key, fallback) => JSON.parse(localStorage.getItem(DRAFT_PREFIX + key) ?? "null") ?? fallback;

/** @param {string} key */
export const deleteDraft = (key) => localStorage.removeItem(DRAFT_PREFIX + key);

/** @type {(key: string, draft: unknown) => void} */
export function saveDraft(key, draft) {
  try {
    localStorage.setItem(DRAFT_PREFIX + key, JSON.stringify(draft));
  } catch {
    deleteDraft(key); // The draft exceeds the storage quota; an older version must not be restored in its place.
  }
}
