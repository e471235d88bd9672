// Sends files to a workspace, and shows the progress in the #upload panel. A large file goes by
// tus, so that it can be resumed. Small ones go in batches. Both wait out a lost connection.

import { element } from "../pages/notices.js";
import { explain, headers, send } from "../pages/requests.js";

const MiB = 1024 * 1024;
const SMALL_FILE_BYTES = MiB;
const BATCH_BYTES = 8 * MiB;
const BATCH_FILES = 500;
// A browser reads an answer only once it has sent the whole request, and a proxy may store each
// request whole. So requests are sized to take a few seconds, which is all that a failure costs.
const REQUEST_SECONDS = 5;
const REQUEST_BYTES = { first: 16 * MiB, least: MiB, most: 512 * MiB };
const RETRY_SECONDS = 2;
const MAX_CONFLICTS = 10;
const AT_ONCE = 2;

const findPanel = () => document.querySelector("#upload");
const sizeOf = (items) => items.reduce((sum, { file }) => sum + (file?.size ?? 0), 0);
// These mean that the portal or the cluster is away, or that the user must sign in again.
const mayPass = (status) => [0, 401, 502, 503, 504].includes(status);

// Returns a message if an item is too large, or else an empty string. Each item is { path, file }.
export function whyTooLarge(items) {
  const { limit, limitText } = findPanel().dataset;
  const item = items.find(({ file }) => file?.size > Number(limit));
  return item ? `${item.path} is larger than the limit of ${limitText}.` : "";
}

function inParts(items) {
  const parts = [];
  let batch = null;
  for (const item of items) {
    const size = item.file?.size ?? 0;
    if (size > SMALL_FILE_BYTES) {
      parts.push({ items: [item], isLarge: true });
      continue;
    }
    if (!batch || batch.items.length >= BATCH_FILES || batch.size >= BATCH_BYTES) parts.push((batch = { items: [], size: 0 }));
    batch.items.push(item);
    batch.size += size;
  }
  return parts;
}

// A file that has been changed or removed since it was picked fails just as a lost connection does.
const canBeRead = (file) => file.slice(0, 1).arrayBuffer().then(() => true, () => false);
const UNREADABLE = "It cannot be read on this computer, or has changed since you chose it.";

async function sendBatch(items, { address, directory, clash, signal, onProgress, onWaiting }) {
  const report = [];
  for (;;) {
    const list = JSON.stringify(items.map(({ path, file }) => [path, file?.size ?? 0]));
    const body = new Blob([list, "\n", ...items.map(({ file }) => file ?? "")]);
    const route = `${address}batch/?${new URLSearchParams({ path: directory, clash })}`;
    const xhr = await send("POST", route, body, { signal, onProgress: (x) => onProgress((sizeOf(items) * x.loaded) / x.total) });
    if (xhr.status === 200) return [...report, ...JSON.parse(xhr.responseText).report];
    signal.throwIfAborted();
    if (!mayPass(xhr.status)) throw new Error(explain(xhr));
    const readable = await Promise.all(items.map(({ file }) => !file || canBeRead(file)));
    report.push(...items.filter((_, at) => !readable[at]).map(({ path }) => [path, "failed", UNREADABLE]));
    items = items.filter((_, at) => readable[at]);
    onWaiting(explain(xhr));
    await new Promise((resolve) => setTimeout(resolve, 1000 * RETRY_SECONDS));
    signal.throwIfAborted();
  }
}

let library;

function loadTus() {
  const src = findPanel().dataset.library;
  library ??= new Promise((onload, reject) => {
    const onerror = () => reject(new Error("Jobdeck does not answer."), (library = null));
    document.head.append(element("script", { src, onload, onerror }));
  });
  return library;
}

async function sendLarge([{ path, file }], { address, directory, clash, signal, onProgress, onWaiting }) {
  await loadTus();
  const user = document.querySelector("meta[name=page-user]").content;
  const identity = JSON.stringify([user, address, `${directory}/${path}`.replace(/^\/+/, ""), file.size, file.lastModified]);
  let conflicts = 0;
  let sentAt;
  let resolve, reject;
  const promise = new Promise((...settle) => ([resolve, reject] = settle));

  const upload = new tus.Upload(file, {
    endpoint: new URL(`${address}uploads/?${new URLSearchParams({ path: directory })}`, location.href).href,
    metadata: { path, clash },
    headers: { "Upload-Clash": clash }, // The answer may differ from the one with which it began.
    chunkSize: REQUEST_BYTES.first,
    retryDelays: null,
    fingerprint: async () => identity,
    removeFingerprintOnSuccess: true,
    onBeforeRequest(request) {
      Object.entries(headers()).forEach((pair) => request.setHeader(...pair));
      sentAt = performance.now();
    },
    onChunkComplete(bytes) {
      const fitting = Math.round((bytes * 1000 * REQUEST_SECONDS) / (performance.now() - sentAt));
      upload.options.chunkSize = Math.min(Math.max(fitting, REQUEST_BYTES.least), REQUEST_BYTES.most);
    },
    // The library would start anew after any refusal of its question how far the upload has come.
    onAfterResponse(request, response) {
      const isLost = request.getMethod() === "HEAD" && response.getStatus() >= 400 && response.getStatus() !== 404;
      if (isLost) throw new Error("The upload cannot be resumed just now.");
    },
    onProgress,
    onSuccess: () => resolve([[path, "done", ""]]),
    async onError(error) {
      const xhr = error.originalRequest?.getUnderlyingObject();
      if (!xhr) return reject(error);
      if (xhr.status !== 409) conflicts = 0;
      if (xhr.status === 409 && !upload.url) return resolve([[path, "skipped", ""]]);
      if (xhr.status === 507) return reject(new Error(`${path}: ${explain(xhr) || "The disk is full."}`));
      if (!(await canBeRead(file))) return resolve([[path, "failed", UNREADABLE]]);
      // A request that was cut off may still be writing, so the offset can be outdated a few times.
      const isOutdated = xhr.status === 409 && ++conflicts <= MAX_CONFLICTS;
      if (!mayPass(xhr.status) && !isOutdated) return resolve([[path, "failed", explain(xhr) || "It was refused."]]);
      onWaiting(explain(xhr));
      setTimeout(() => signal.aborted || upload.start(), 1000 * RETRY_SECONDS);
    },
  });
  const cancel = () => upload.abort(true).catch(() => {}).then(() => reject(signal.reason));
  signal.addEventListener("abort", cancel);
  const [earlier] = await upload.findPreviousUploads();
  if (earlier) upload.resumeFromPreviousUpload(earlier);
  signal.throwIfAborted();
  upload.start();
  return promise.finally(() => signal.removeEventListener("abort", cancel));
}

// Uploads the items into `directory` of the workspace at `address`. Resolves to the paths that were
// uploaded, the number that were skipped, and a message if something went wrong.
export async function sendAll(items, { address, directory, clash }) {
  const panel = findPanel();
  const [bar, name, amount] = ["progress", "[data-name]", "[data-amount]"].map((each) => panel.querySelector(each));
  const cancelling = new AbortController();
  panel.querySelector("[data-cancel]").onclick = () => cancelling.abort(new Error("Cancelled."));
  Object.assign(bar, { max: sizeOf(items) || 1, value: 0 });
  panel.hidden = false;
  panel.dataset.unsaved = "Wait for the upload to finish.";

  const [waiting, sent, report] = [inParts(items), new Map(), []];
  const files = items.filter(({ file }) => file).length;
  let stop = "";

  async function sendParts() {
    for (let part; !stop && (part = waiting.shift()); ) {
      const onProgress = (bytes) => {
        sent.set(part, bytes);
        bar.value = [...sent.values()].reduce((sum, each) => sum + each);
        name.textContent = part.items[0].path;
        amount.textContent = `${Math.floor((100 * bar.value) / bar.max)}%, ${report.length.toLocaleString()} of ${files.toLocaleString()} files`;
      };
      const onWaiting = (reason) => (amount.textContent = `${reason} The upload will go on by itself.`);
      const options = { address, directory, clash, signal: cancelling.signal, onProgress, onWaiting };
      onProgress(0);
      try {
        report.push(...(await (part.isLarge ? sendLarge : sendBatch)(part.items, options)));
        onProgress(sizeOf(part.items));
      } catch (error) {
        stop ||= error.message;
      }
    }
  }
  await Promise.all(Array.from({ length: AT_ONCE }, sendParts));

  panel.hidden = true;
  panel.removeAttribute("data-unsaved");
  const named = (outcome) => report.filter((line) => line[1] === outcome);
  const failures = named("failed").map(([path, , detail]) => `${path}: ${detail}`);
  const reasons = [stop, ...failures.slice(0, 5), failures.length > 5 && `${failures.length - 5} more failed.`].filter(Boolean);
  return {
    uploaded: named("done").map(([path]) => path),
    skipped: named("skipped").length,
    problem: reasons.length ? `${reasons.join("\n")}\n${named("done").length} of ${files} were uploaded.` : "",
  };
}
