// The rule editor. The text is the one truth: a click in the stored page only proposes lines for it.
const byId = (id) => document.getElementById(id);
const text = byId("text");
const frame = byId("stored");
let timer, clicked, repeated;
let asked = 0;

async function preview() {
  const turn = ++asked;
  const answer = await fetch(`/rules/-/preview/?page=${byId("sample")?.value ?? ""}`, {
    method: "POST",
    body: new FormData(byId("editor")),
  });
  const html = await answer.text();
  if (turn !== asked || !answer.ok || answer.redirected) return;
  const hasNoField = /fields\]\s*$/.test(text.value);
  byId("preview").innerHTML = hasNoField ? '<p class="empty">Add a field to see rows.</p>' : html;
}

text.addEventListener("input", () => {
  byId("refusal")?.remove();
  clearTimeout(timer);
  timer = setTimeout(preview, 250);
});

const usable = (name) => /^[a-z][\w-]*$/i.test(name) && !/\d{3}/.test(name); // generated names change between visits

function step(element) {
  if (usable(element.id)) return `${element.localName}#${element.id}`;
  return [CSS.escape(element.localName), ...[...element.classList].filter(usable).slice(0, 2)].join(".");
}

// The shortest path from the element up that finds what is wanted within the scope.
function pathTo(element, scope, isRight) {
  for (const counted of [false, true]) {
    let path = "";
    for (let node = element; node && node !== scope && node.localName; node = node.parentElement) {
      const twins = [...(node.parentElement?.children ?? [])].filter((other) => other.localName === node.localName);
      const position = counted && twins.length > 1 ? `:nth-of-type(${twins.indexOf(node) + 1})` : "";
      path = step(node) + position + (path && ` > ${path}`);
      if (isRight([...scope.querySelectorAll(path)], path)) return path;
    }
  }
  return null;
}

// The nearest thing around the element that has siblings of its own make, such as a list's item.
function repeatedAround(element) {
  for (let node = element; node.parentElement && node.localName !== "body"; node = node.parentElement) {
    const own = step(node).replace(/#.*/, "");
    const twins = [...node.parentElement.children].filter((other) => other.matches(own));
    if (twins.length > 2 && !["td", "th"].includes(node.localName)) {
      const parent = pathTo(node.parentElement, frame.contentDocument, (found) => found.length === 1);
      const holder = node.parentElement.closest("[id]");
      const anchor = holder && holder !== node.parentElement && usable(holder.id) && !parent?.includes(">") ? `${step(holder)} ` : "";
      if (parent) return { node, selector: `${anchor}${parent} > ${own}` };
    }
  }
  return null;
}

function currentEach() {
  const line = text.value.match(/^each\s*=\s*(?:("(?:[^"\\]|\\.)*")|'([^']*)')/m);
  return line && (line[2] ?? JSON.parse(line[1]));
}

function propose() {
  const page = frame.contentDocument;
  let scope = page;
  try {
    scope = (currentEach() && clicked.closest(currentEach())) || page;
  } catch {
    // Half typed; the preview says what is wrong.
  }
  repeated = scope === page && !/^each\s*=/m.test(text.value) ? repeatedAround(clicked) : null;
  byId("repeat").hidden = !repeated;
  byId("each").textContent = repeated?.selector ?? "";
  if (repeated && byId("use-each").checked) scope = repeated.node;
  const selector = clicked === scope ? ":scope" : pathTo(clicked, scope, (found) => found[0] === clicked) ?? step(clicked);
  const isNumber = /^\D{0,4}\d[\d\s.,]*\D{0,4}$/.test(clicked.textContent.trim());
  byId("selector").value = selector;
  byId("name").value = ([...clicked.classList].find(usable) ?? clicked.localName).replaceAll("-", "_");
  byId("type").value = clicked.localName === "img" ? "url" : clicked.localName === "time" ? "date" : isNumber ? "number" : "text";
  byId("proposal").hidden = false;
  byId("hint").hidden = true;
  page.querySelectorAll("[data-picked]").forEach((element) => element.removeAttribute("data-picked"));
  const scopes = scope === page ? [page] : page.querySelectorAll(repeated?.selector ?? currentEach());
  for (const one of scopes) (selector === ":scope" ? one : one.querySelector(selector))?.setAttribute("data-picked", "");
}

function addField() {
  const [name, selector, type] = ["name", "selector", "type"].map((id) => byId(id).value.trim());
  const key = /^[\w-]+$/.test(name) ? name : JSON.stringify(name);
  const value = type === "text" ? JSON.stringify(selector) : `{ css = ${JSON.stringify(selector)}, type = "${type}" }`;
  if (repeated && byId("use-each").checked) {
    text.value = text.value.replace(/\s*^(\[rule\..*\.fields\])/m, (_, table) => `\neach = ${JSON.stringify(repeated.selector)}\n\n${table}`);
  }
  text.value = `${text.value.trimEnd()}\n${key} = ${value}\n`;
  byId("proposal").hidden = true;
  byId("hint").hidden = false;
  preview();
}

if (frame) {
  const showSample = () => {
    frame.src = `/pages/${byId("sample").value}/frame/`;
    byId("proposal").hidden = true;
    preview();
  };
  frame.addEventListener("load", () => {
    const page = frame.contentDocument;
    const style = page.createElement("style");
    style.textContent = "* { cursor: crosshair } [data-picked] { outline: 2px solid #0891b2; background: #0891b233 }";
    page.head.append(style);
    page.addEventListener("click", (event) => {
      event.preventDefault();
      clicked = event.target;
      propose();
    });
    frame.dataset.ready = page.location.pathname;
  });
  byId("sample").addEventListener("change", showSample);
  byId("use-each").addEventListener("change", propose);
  byId("add").addEventListener("click", addField);
  showSample();
} else {
  preview();
}
