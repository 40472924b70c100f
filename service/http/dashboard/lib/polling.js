// Periodic updates of a page.

const POLL_INTERVAL_MS = 1000;
const MAX_POLL_INTERVAL_MS = 5000;
/** The pause after an update is this multiple of its duration, so watching a large study does not slow it down. */
const IDLE_FACTOR = 3;

/**
 * Call `update` now, then periodically while the page is visible. Calls never overlap, so an older reply cannot
 * replace a newer one. `update` must not reject.
 * @type {(update: () => Promise<void>) => {refresh: () => Promise<void>, stop: () => void}}
 */
export function startPolling(update) {
  const controller = new AbortController();
  let queue = Promise.resolve();
  let timer = 0;

  async function runUpdate() {
    if (controller.signal.aborted) return;
    const startTime = performance.now();
    await update();
    const delayMs = Math.min(IDLE_FACTOR * (performance.now() - startTime), MAX_POLL_INTERVAL_MS);
    clearTimeout(timer);
    timer = setTimeout(refreshIfVisible, Math.max(delayMs, POLL_INTERVAL_MS));
  }

  function refresh() {
    queue = queue.then(runUpdate);
    return queue;
  }

  function refreshIfVisible() {
    if (!document.hidden) refresh();
  }

  document.addEventListener("visibilitychange", refreshIfVisible, { signal: controller.signal });
  refresh();
  return { refresh, stop: () => controller.abort() };
}
