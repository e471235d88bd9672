// Keeps the tab's one WebSocket, over which the server names the topics that have changed. Pages
// work without it, so a failure is never shown, and is only followed by ever rarer attempts.

import { socketAddress } from "./sockets.js";

const FIRST_RETRY_SECONDS = 1;
const LAST_RETRY_SECONDS = 120;
const STABLE_AFTER_SECONDS = 10;

const path = document.querySelector("meta[name=changes]")?.content;
let socket = null;
let heardSince = null;
let queueSeconds = 0;
let retrySeconds = FIRST_RETRY_SECONDS;
let retryAt = 0;

export const hearsChanges = () => heardSince !== null;

// A server with many viewers does not announce the queue's changes, and asks for this interval.
export const leastQueueSeconds = () => (hearsChanges() ? queueSeconds : 0);

// Opens or closes the socket. While it is open, the document gets a "changed" event for each
// message, whose detail is the list of topics, or null if any change may have been missed.
export function listenForChanges(isWanted) {
  if (isWanted && path && !socket && performance.now() >= retryAt) connect();
  // Closing a socket that is still connecting would be logged as an error.
  if (!isWanted && socket?.readyState === WebSocket.OPEN) {
    Object.assign(socket, { onmessage: null, onclose: null }).close();
    socket = heardSince = null;
  }
}

function connect() {
  socket = new WebSocket(socketAddress(path));
  queueSeconds = 0;
  socket.onmessage = ({ data }) => {
    const message = JSON.parse(data);
    if (!Array.isArray(message)) {
      queueSeconds = message.queue_seconds;
      return;
    }
    const topics = hearsChanges() ? message : null;
    heardSince ??= performance.now();
    document.dispatchEvent(new CustomEvent("changed", { detail: topics }));
  };
  socket.onclose = () => {
    const now = performance.now();
    if (hearsChanges() && now - heardSince > STABLE_AFTER_SECONDS * 1000) {
      retrySeconds = FIRST_RETRY_SECONDS;
    }
    // The random part keeps all tabs from coming back together after a restart.
    retryAt = now + retrySeconds * (1 + Math.random()) * 1000;
    retrySeconds = Math.min(2 * retrySeconds, LAST_RETRY_SECONDS);
    socket = heardSince = null;
  };
}

function retryNow() {
  [retryAt, retrySeconds] = [0, FIRST_RETRY_SECONDS];
}
document.addEventListener("signed-in", retryNow);
addEventListener("online", retryNow);
