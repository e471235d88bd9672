// Keeps a terminal connected to its shell. After a break, output resumes where it stopped, and what
// was typed is sent exactly once. scheduler/relay/remote/pty_host.py describes the messages.

import { socketAddress } from "../pages/sockets.js";

const ENDED = 1000;
const SIGNED_OUT = 4401;
const CLOSED = 4404;

const CHUNK_BYTES = 64 * 1024;
const UNCONFIRMED_BYTES = 256 * 1024;
const REPORT_EVERY_BYTES = 32 * 1024;
const RETRY_SECONDS = [0.1, 0.5, 1, 2, 3, 5];
const PROBE_SECONDS = 15;
const SLOW_SECONDS = 2;
const DEAD_SECONDS = 10;
const CONNECT_SECONDS = 60;
// Older typing is not sent without asking, since the user may no longer mean it.
const STALE_TYPING_SECONDS = 15;

const now = () => performance.now() / 1000;

// `listener` has write(bytes, onDrawn), onState(state, problem), onStatus(status) and
// onStaleTyping(bytes). A state is "connecting", "connected", "slow", "reconnecting" or "ended".
export class Connection {
  #path;
  #listener;
  #name = crypto.getRandomValues(new Uint32Array(4)).join("-");
  #socket = null;
  #isAttached = false;
  #failures = 0;
  #problem = "";
  #retry = null;
  #watchdog;
  #heardAt = now();
  #waitingSince = null;
  #size = null;

  #received = 0;
  #replayEnd = Infinity; // An offset before this one is inside a replay, and cannot be resumed from.
  #drawn = 0;
  #reported = 0;

  #typing = []; // Each item has bytes that the shell has not confirmed, and when they were typed.
  #confirmed = 0;
  #sentItems = 0;

  state = "connecting";
  refusals = 0; // how many times in a row the WebSocket could not even be opened

  constructor(path, listener) {
    this.#path = path;
    this.#listener = listener;
    this.#watchdog = setInterval(() => this.#watch(), 500);
    this.#connect();
  }

  get unsentBytes() {
    return this.#typing.reduce((sum, { bytes }) => sum + bytes.length, 0);
  }

  type(bytes) {
    if (this.state === "ended") return;
    for (let start = 0; start < bytes.length; start += CHUNK_BYTES) {
      this.#typing.push({ bytes: bytes.subarray(start, start + CHUNK_BYTES), at: now() });
    }
    this.#sendTyping();
    if (this.state !== "connected") this.#setState(this.state);
  }

  // Drops the rest of a paste that has not left yet.
  dropPaste() {
    if (this.#isAttached) this.#typing.length = this.#sentItems;
  }

  resize(cols, rows) {
    this.#size = { cols, rows };
    if (this.#isAttached) this.#socket.send(JSON.stringify(this.#size));
  }

  // Finds out now whether the connection works, as after a laptop has woken.
  probe() {
    if (this.#retry) this.#connect();
    else if (this.#isAttached) this.#send(new Uint8Array());
    this.#reportDrawn();
  }

  close() {
    this.#drop();
    clearInterval(this.#watchdog);
    this.#setState("ended");
  }

  #connect() {
    this.#drop();
    const resumed = this.#received >= this.#replayEnd ? { offset: this.#received } : {};
    const socket = new WebSocket(socketAddress(this.#path, { viewer: this.#name, ...resumed }));
    let wasOpen = false;
    socket.binaryType = "arraybuffer";
    socket.onopen = () => (wasOpen = true);
    socket.onmessage = ({ data }) => this.#receive(data);
    socket.onclose = ({ code }) => {
      if (code === ENDED || code === CLOSED) this.close();
      else this.#reconnect({ isRefused: !wasOpen || code === SIGNED_OUT });
    };
    this.#socket = socket;
    this.#waitingSince = now();
  }

  #drop() {
    clearTimeout(this.#retry);
    if (this.#socket) Object.assign(this.#socket, { onmessage: null, onclose: null }).close();
    this.#retry = this.#socket = this.#waitingSince = null;
    this.#isAttached = false;
    this.#sentItems = 0;
  }

  #reconnect({ isRefused = false } = {}) {
    this.#drop();
    const seconds = RETRY_SECONDS[Math.min(this.#failures++, RETRY_SECONDS.length - 1)];
    this.#retry = setTimeout(() => this.#connect(), seconds * 1000 * (1 + Math.random() / 2));
    this.refusals = isRefused ? this.refusals + 1 : 0;
    if (isRefused) this.#problem = "";
    this.#setState("reconnecting");
  }

  // A browser does not notice a dead connection by itself. So the shell confirms all typing, and an
  // empty message is sent when there has been none.
  #watch() {
    const waited = this.#waitingSince === null ? 0 : now() - this.#waitingSince;
    if (waited > (this.#isAttached ? DEAD_SECONDS : CONNECT_SECONDS)) this.#reconnect();
    else if (!this.#isAttached) return;
    else if (waited > SLOW_SECONDS) this.#setState("slow");
    else if (now() - this.#heardAt > PROBE_SECONDS && !waited) this.probe();
  }

  #setState(state) {
    this.state = state;
    this.#listener.onState(state, this.#problem);
  }

  #receive(data) {
    this.#heardAt = now();
    if (typeof data !== "string") {
      this.#draw(new Uint8Array(data));
    } else {
      const message = JSON.parse(data);
      if (message.type === "received") this.#confirm(message.count);
      if (message.type === "status") this.#listener.onStatus(message);
      if (message.type === "problem") this.#problem = message.text;
      if (message.type === "replay") {
        this.#received = this.#reported = message.offset - message.length;
        this.#replayEnd = message.offset;
      }
    }
    if (!this.#isAttached) return;
    this.#waitingSince = this.#sentItems ? now() : null;
    if (this.state !== "connected") this.#setState("connected");
  }

  // The shell sends only a little more than has been drawn, so that a flood cannot pile up here.
  #draw(bytes) {
    const offset = (this.#received += bytes.length);
    this.#listener.write(bytes, () => {
      this.#drawn = offset;
      this.#reportDrawn();
    });
  }

  // A hidden page draws very slowly. It reports nothing, so that the program goes on without it.
  #reportDrawn() {
    const isDue = this.#drawn - this.#reported >= REPORT_EVERY_BYTES;
    if (!isDue || !this.#isAttached || document.hidden) return;
    this.#reported = this.#drawn;
    this.#socket.send(JSON.stringify({ shown: this.#drawn }));
  }

  #confirm(count) {
    while (this.#typing.length && this.#confirmed < count) {
      this.#confirmed += this.#typing.shift().bytes.length;
      this.#sentItems = Math.max(0, this.#sentItems - 1);
    }
    this.#confirmed = count;
    if (!this.#isAttached) this.#finishAttaching();
    this.#sendTyping();
  }

  #finishAttaching() {
    const wasAway = this.#failures > 0;
    this.#isAttached = true;
    this.#failures = this.refusals = 0;
    this.#problem = "";
    if (this.#size) this.resize(this.#size.cols, this.#size.rows);
    if (wasAway && now() - this.#typing[0]?.at > STALE_TYPING_SECONDS) {
      this.#listener.onStaleTyping(this.#typing.splice(0).map(({ bytes }) => bytes));
    }
  }

  #sendTyping() {
    if (!this.#isAttached) return;
    let unconfirmed = 0;
    for (const [index, { bytes }] of this.#typing.entries()) {
      if (index >= this.#sentItems) {
        // Single keys, such as Ctrl-C, are never held back by a paste that is on its way.
        if (unconfirmed >= UNCONFIRMED_BYTES && bytes.length > 1) return;
        this.#send(bytes);
        this.#sentItems++;
      }
      unconfirmed += bytes.length;
    }
  }

  #send(bytes) {
    this.#socket.send(bytes);
    this.#waitingSince ??= now();
  }
}
