// The stored page in the rule editor: pointing at its elements, by mouse or keyboard, and marking them.
const COLOURS = ["8 145 178", "217 119 6", "124 58 237", "22 163 74", "219 39 119", "71 85 105"];
const STYLE = `
  * { cursor: crosshair !important; }
  html, body { overflow: auto !important; }
  [data-keepnet-hidden] { display: none !important; }
  [data-keepnet-item] { outline: 1px dashed #64748b88; outline-offset: -1px; }
  [data-keepnet-field] { background-color: rgb(var(--keepnet) / 0.16) !important; outline: 1px solid rgb(var(--keepnet)); }
  [data-keepnet-selected] { outline-width: 2px; }
  [data-keepnet-pointed] { outline: 2px solid #e11d48 !important; outline-offset: 1px; }`;
const MOVES = { ArrowDown: 1, ArrowRight: 1, ArrowUp: -1, ArrowLeft: -1, PageDown: 20, PageUp: -20 };

export const colourOf = (index) => COLOURS[index % COLOURS.length];

export class Picker {
  #frame; #byNumber = new Map(); #values = []; #pointed;

  // `onPick` is given the element, and `onLoad` and `onEscape` nothing.
  constructor(frame, { onPick, onLoad, onEscape }) {
    this.#frame = frame;
    frame.addEventListener("load", () => {
      const page = frame.contentDocument;
      if (!page?.body || page.location.href === "about:blank") return;
      page.documentElement.append(Object.assign(page.createElement("style"), { textContent: STYLE }));
      const numbered = [...page.querySelectorAll("[data-keepnet]")];
      this.#byNumber = new Map(numbered.map((element) => [Number(element.dataset.keepnet), element]));
      this.#values = numbered.filter((one) => one.localName === "img" || [...one.childNodes].some((node) => node.nodeType === 3 && node.data.trim()));
      const targetOf = (event) => event.target.closest?.("[data-keepnet]");
      page.addEventListener("mouseover", (event) => this.#point(targetOf(event)));
      page.documentElement.addEventListener("mouseleave", () => this.#point(null));
      page.addEventListener("click", (event) => {
        event.preventDefault();
        if (targetOf(event)) onPick(targetOf(event));
      }, true);
      // A keyboard's way through the page is the arrow keys, so that Tab leaves it at once.
      for (const one of page.querySelectorAll("input, select, textarea, button, summary, [tabindex]")) one.tabIndex = -1;
      page.addEventListener("keydown", (event) => {
        if (event.key in MOVES) this.#move(MOVES[event.key]);
        else if (event.key === "Enter" && this.#pointed) onPick(this.#pointed);
        else if (event.key === "Escape") onEscape();
        else return;
        event.preventDefault();
      });
      frame.dataset.ready = page.location.pathname;
      onLoad();
    });
  }

  show(pageId) {
    delete this.#frame.dataset.ready;
    this.#byNumber = new Map();
    this.#frame.contentWindow.location.replace(`/pages/${pageId}/frame/`);
  }

  mark({ fields, items, selected }) {
    for (const name of ["field", "item", "selected"]) {
      for (const one of this.#frame.contentDocument?.querySelectorAll(`[data-keepnet-${name}]`) ?? []) one.removeAttribute(`data-keepnet-${name}`);
    }
    for (const number of items) this.#byNumber.get(number)?.setAttribute("data-keepnet-item", "");
    fields.forEach((field, index) => {
      for (const one of field.marks.map((number) => this.#byNumber.get(number)).filter(Boolean)) {
        one.setAttribute("data-keepnet-field", "");
        one.style.setProperty("--keepnet", colourOf(index));
        if (field.name === selected) one.setAttribute("data-keepnet-selected", "");
      }
    });
  }

  reveal(number) {
    const element = this.#byNumber.get(number), view = this.#frame.contentWindow;
    const top = element?.getBoundingClientRect().top ?? 0;
    if (top < 0 || top > view.innerHeight - 40) view.scrollBy(0, top - 80);
  }

  // Hides the outermost thing around an element that floats above the page, and gives a way to bring it back.
  hide(element) {
    let target = element;
    for (let node = element; node && node.localName !== "body"; node = node.parentElement) {
      if (["fixed", "sticky"].includes(getComputedStyle(node).position) || node.localName === "dialog") target = node;
    }
    if (["html", "body"].includes(target.localName)) return () => {};
    target.setAttribute("data-keepnet-hidden", "");
    return () => target.removeAttribute("data-keepnet-hidden");
  }

  #point(element) {
    this.#pointed?.removeAttribute("data-keepnet-pointed");
    this.#pointed = element;
    element?.setAttribute("data-keepnet-pointed", "");
  }

  #move(step) {
    const shown = this.#values.filter((one) => one.checkVisibility());
    const at = shown.indexOf(this.#pointed);
    const next = at < 0 ? shown.find((one) => one.getBoundingClientRect().top >= 0) : shown[Math.max(0, Math.min(shown.length - 1, at + step))];
    this.#point(next);
    next?.scrollIntoView({ block: "nearest" });
  }
}
