// One terminal on the page: an xterm.js screen, its connection, and the line that tells of trouble.

import { element, toast } from "../pages/notices.js";
import { FitAddon } from "../vendor/xterm/addon-fit.js";
import { SearchAddon } from "../vendor/xterm/addon-search.js";
import { Unicode11Addon } from "../vendor/xterm/addon-unicode11.js";
import { WebLinksAddon } from "../vendor/xterm/addon-web-links.js";
import { Terminal } from "../vendor/xterm/xterm.js";
import { Connection } from "./connection.js";
import { handleShortcut, withControl } from "./keys.js";
import { terminalOptions } from "./settings.js";
import { scrollByTouch } from "./touch.js";

const SCROLLBACK_LINES = 10_000;
const MAX_PASTE_BYTES = 8 * 1024 * 1024;
const CTRL_C = "\x03";
// A terminal sends these by itself, as answers to a program or when the focus or the mouse moves.
const REPORT = /^\x1b(\[[<?>]?[\d;]*([cnRtIOMm]|\$y)|[\]P].*)$/s;

const encoder = new TextEncoder();

export class Screen {
  #fit = new FitAddon();
  #connection;
  #surface = element("div", { className: "terminal-surface" });
  #line = element("p", { className: "terminal-line", role: "status" });
  #question = element("p", { className: "terminal-line", role: "alert" });
  #staleTyping = [];
  #onChange;

  wasLeft = false; // whether the user has ended the shell, as by typing exit
  search = new SearchAddon();
  element = element("div", { className: "terminal-screen" }, this.#surface, this.#line, this.#question);

  // `onChange` is called when the terminal's tab may be out of date.
  constructor(container, socketPath, onChange) {
    this.#onChange = onChange;
    container.append(this.element);
    this.xterm = new Terminal({
      allowProposedApi: true,
      scrollback: SCROLLBACK_LINES,
      macOptionClickForcesSelection: true,
      ...terminalOptions(),
    });
    for (const addon of [this.#fit, this.search, new Unicode11Addon(), new WebLinksAddon()]) {
      this.xterm.loadAddon(addon);
    }
    this.xterm.unicode.activeVersion = "11";
    this.xterm.open(this.#surface);
    this.xterm.textarea.ariaLabel = "Terminal input. Shift-Escape leaves it.";
    this.fit();

    this.#connection = new Connection(socketPath, {
      write: (bytes, onDrawn) => this.xterm.write(bytes, onDrawn),
      onState: (state, problem) => this.#showState(state, problem),
      onStatus: (status) => {
        this.wasLeft = status.ended_by_user === true;
        onChange();
      },
      onStaleTyping: (pieces) => this.#askAboutTyping(pieces),
    });
    this.#connection.resize(this.xterm.cols, this.xterm.rows);
    this.#showState("connecting");
    this.#listen();
  }

  get state() {
    return this.#connection.state;
  }

  fit() {
    if (!this.element.hidden) this.#fit.fit();
  }

  probe() {
    this.#connection.probe();
  }

  paste(text) {
    if (encoder.encode(text).length > MAX_PASTE_BYTES) {
      toast("A paste can have up to 8 MiB. Upload the text as a file.", { isProblem: true });
    } else {
      // With an escape character, pasted text could end the paste and have its rest run.
      this.xterm.paste(text.replaceAll("\x1b", "␛"));
    }
  }

  dispose() {
    this.#connection.close();
    this.xterm.dispose();
    this.element.remove();
  }

  #listen() {
    this.xterm.onResize(({ cols, rows }) => this.#connection.resize(cols, rows));
    this.xterm.onData((text) => this.#type(text));
    this.xterm.onBinary((text) => {
      if (this.state !== "connected") return;
      this.#connection.type(Uint8Array.from(text, (each) => each.charCodeAt(0)));
    });
    this.xterm.attachCustomKeyEventHandler((event) => !handleShortcut(event, this));
    const onPaste = (event) => {
      event.preventDefault();
      event.stopPropagation();
      this.paste(event.clipboardData.getData("text/plain"));
    };
    this.#surface.addEventListener("paste", onPaste, { capture: true });
    scrollByTouch(this.#surface, this.xterm);
  }

  #type(text) {
    if (this.state !== "connected" && REPORT.test(text)) return;
    const keys = withControl(text);
    if (keys === CTRL_C) this.#connection.dropPaste();
    this.#connection.type(encoder.encode(keys));
  }

  #showState(state, problem = "") {
    const hasChanged = this.element.dataset.state !== state;
    this.element.dataset.state = state;
    this.xterm.options.disableStdin = state === "ended";
    const unsent = this.#connection.unsentBytes;
    const kept = unsent ? " What you type is kept until then." : "";
    const isBlocked = this.#connection.refusals >= 3 && !document.querySelector("#connection .notice");
    const cause = isBlocked ? " Pages load, but the WebSocket is refused. A proxy may be blocking it." : "";
    const text = {
      connecting: "Connecting…",
      slow: `Waiting for the shell to answer…${kept}`,
      reconnecting: `Reconnecting… ${problem}${cause}${kept}`,
      ended: unsent ? "What you typed last did not reach the shell." : "",
    };
    if (this.#line.textContent !== (text[state] ?? "")) this.#line.textContent = text[state] ?? "";
    // A refused WebSocket does not say why. The tabs' request does, and shows it in the banner.
    if (hasChanged && ["ended", "reconnecting"].includes(state)) this.#onChange();
  }

  #askAboutTyping(pieces) {
    this.#staleTyping.push(...pieces);
    const answer = (label, sends) => {
      const onclick = () => {
        for (const bytes of this.#staleTyping.splice(0)) if (sends) this.#connection.type(bytes);
        this.#question.replaceChildren();
        this.xterm.focus();
      };
      return element("button", { className: "button small", onclick }, label);
    };
    // The text itself is not shown, since it may be a password.
    const count = this.#staleTyping.reduce((sum, bytes) => sum + bytes.length, 0);
    const text = `You typed ${count === 1 ? "a key" : `${count} keys`} while the shell was out of reach.`;
    this.#question.replaceChildren(text, answer("Send", true), answer("Discard", false));
  }
}
