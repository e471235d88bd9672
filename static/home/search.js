// The search box, which is opened from the bar, by "/" and by Ctrl-K or ⌘K. It is a combobox: the
// focus stays in the field, and the arrows choose among the results.

import { explain, headers, send } from "../pages/requests.js";
import { noteResponse } from "../pages/session.js";

const TYPING_MILLISECONDS = 120;
const isMac = /Mac|iPhone|iPad/.test(navigator.platform);
const link = document.querySelector("#search-link");

class SearchBox {
  #request = null;
  #timer = null;
  #shownText = null; // The text to which the listed results belong.
  #opensFirst = false; // Whether Enter was pressed before they had come.

  constructor() {
    this.dialog = document.querySelector("#search-box").content.firstElementChild.cloneNode(true);
    document.body.append(this.dialog);
    this.field = this.dialog.querySelector("input");
    this.list = this.dialog.querySelector("[role=listbox]");
    this.status = this.dialog.querySelector("[role=status]");

    this.field.addEventListener("input", () => this.#askSoon());
    this.field.addEventListener("keydown", (event) => this.#move(event));
    this.field.form.addEventListener("submit", (event) => this.#submit(event));
    this.list.addEventListener("pointermove", ({ target }) => {
      const option = target.closest("[role=option]");
      if (option) this.#choose(option);
    });
    this.dialog.addEventListener("click", ({ target }) => {
      if (target === this.dialog || target.closest("button, [role=option]")) this.dialog.close();
    });
    // The page's own shortcuts must not act behind the box.
    this.dialog.addEventListener("keydown", (event) => event.stopPropagation());
    this.dialog.addEventListener("close", () => this.dialog.open || this.#cancel());
  }

  get #options() {
    return [...this.list.querySelectorAll("[role=option]")];
  }

  get #chosen() {
    return this.list.querySelector("[aria-selected=true]");
  }

  async open() {
    if (this.dialog.open) return this.field.select();
    this.dialog.showModal();
    this.field.select();
    this.#shownText = null;
    this.#ask();
    // Results from the clusters are added when they have been read.
    await send("POST", this.dialog.dataset.read);
    if (this.dialog.open && this.field.value) this.#ask();
  }

  #cancel() {
    this.#opensFirst = false;
    clearTimeout(this.#timer);
    this.#request?.abort();
  }

  #askSoon() {
    this.#cancel();
    this.#timer = setTimeout(() => this.#ask(), TYPING_MILLISECONDS);
  }

  // An earlier request is aborted, so that its answer can never replace a later one.
  #ask() {
    clearTimeout(this.#timer);
    this.#request?.abort();
    const text = this.field.value;
    const request = (this.#request = new XMLHttpRequest());
    request.open("GET", `${this.dialog.dataset.options}?${new URLSearchParams({ q: text })}`);
    for (const [name, value] of Object.entries(headers())) request.setRequestHeader(name, value);
    request.onload = request.onerror = () => this.#show(text, request);
    request.send();
  }

  #show(text, request) {
    const isAnswered = request.status === 200;
    const answer = new DOMParser().parseFromString(isAnswered ? request.responseText : "", "text/html");
    const chosenAddress = text === this.#shownText && this.#chosen?.href;
    this.#shownText = isAnswered ? text : null;
    this.list.replaceChildren(...(answer.querySelector("#options")?.children ?? []));
    this.status.textContent = isAnswered ? answer.querySelector("#status").textContent : explain(request);
    const options = this.#options;
    this.list.hidden = !options.length;
    this.field.ariaExpanded = String(options.length > 0);
    this.#choose(options.find((each) => each.href === chosenAddress) ?? options[0]);
    if (chosenAddress) this.#chosen?.scrollIntoView({ block: "nearest" });
    else this.list.scrollTop = 0;
    if (this.#opensFirst) this.#chosen?.click();
    this.#opensFirst = false;
    noteResponse(request);
  }

  #choose(option) {
    for (const each of this.#options) each.ariaSelected = String(each === option);
    if (option) this.field.setAttribute("aria-activedescendant", option.id);
    else this.field.removeAttribute("aria-activedescendant");
  }

  #move(event) {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    const options = this.#options;
    if (!step || event.isComposing || !options.length) return;
    event.preventDefault();
    this.#choose(options.at((options.indexOf(this.#chosen) + step) % options.length));
    if (this.#chosen === options[0]) this.list.scrollTop = 0;
    else this.#chosen.scrollIntoView({ block: "nearest" });
  }

  #submit(event) {
    event.preventDefault();
    if (this.#shownText === this.field.value) return this.#chosen?.click();
    this.#opensFirst = true;
    this.#ask();
  }
}

let box = null;

function open(event) {
  event.preventDefault();
  event.stopPropagation();
  (box ??= new SearchBox()).open();
}

// A shell has its own use for Ctrl-K, and so does any text field on a Mac.
function isShortcut({ key, ctrlKey, metaKey, shiftKey, altKey, target }) {
  if (key?.toLowerCase() !== "k" || altKey) return false;
  if (isMac) return metaKey || (ctrlKey && !isTyping(target));
  return ctrlKey && (shiftKey || !target.closest?.(".xterm"));
}

function isTyping(target) {
  const fields = "textarea, select, input:not([type=checkbox], [type=radio], [type=button], [type=submit])";
  return target.isContentEditable || target.matches?.(fields);
}

if (link) {
  link.addEventListener("click", (event) => event.ctrlKey || event.metaKey || event.shiftKey || open(event));
  // This comes before the editor's and the terminal's handlers, which would take the key.
  addEventListener("keydown", (event) => isShortcut(event) && open(event), { capture: true });
  // This comes after the page's handlers, as Files has its own use for the key.
  addEventListener("keydown", (event) => {
    const isFree = !(event.defaultPrevented || event.ctrlKey || event.metaKey || isTyping(event.target));
    if (event.key === "/" && isFree) open(event);
  });
}
