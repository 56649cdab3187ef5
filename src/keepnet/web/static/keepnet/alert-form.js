// An alert's ready-made conditions, and its preview.
import { debounced, fill } from "./requests.js";

const form = document.getElementById("alert");
const presets = [...document.querySelectorAll("#presets [type=radio]")];
const kinds = [...document.querySelectorAll("[name=on]")];
const numberOf = (radio) => radio.parentElement.querySelector(".amount");
const preview = () => fill(document.getElementById("sent"), form.dataset.preview, { method: "POST", body: new FormData(form) });

// A comma may be the decimal sign. Three digits after either sign could be read two ways.
function amountIn(box) {
  const text = box.value.trim(), isClear = /^-?\d+([.,]\d+)?$/.test(text) && !/^-?[1-9]\d{0,2}[.,]\d{3}$/.test(text);
  document.getElementById("unclear").hidden = isClear || !text;
  return isClear ? text.replace(",", ".") : "";
}

function showPreset() {
  const on = kinds.filter((box) => box.checked).map((box) => box.value).join(" ");
  for (const radio of presets) {
    const stem = numberOf(radio) ? radio.dataset.when.slice(0, -2) : radio.dataset.when;
    const rest = form.elements.when.value.slice(stem.length);
    radio.checked = radio.dataset.on === on && form.elements.when.value.startsWith(stem) && (numberOf(radio) ? /^[\d.e-]+$/.test(rest) : !rest);
    if (radio.checked && numberOf(radio)) numberOf(radio).value = rest;
  }
}

function choose(radio) {
  radio.checked = true;
  for (const box of kinds) box.checked = radio.dataset.on.split(" ").includes(box.value);
  // Without its number the condition is incomplete, and is refused.
  form.elements.when.value = numberOf(radio) ? radio.dataset.when.slice(0, -2) + amountIn(numberOf(radio)) : radio.dataset.when;
}

if (form) {
  const previewSoon = debounced(preview, 400);
  form.addEventListener("input", ({ target }) => {
    const radio = target.closest("#presets label")?.querySelector("[type=radio]");
    radio ? choose(radio) : showPreset();
    if (radio && numberOf(radio) && !amountIn(numberOf(radio))) return;
    if (radio || ["watch", "on", "when"].includes(target.name)) previewSoon();
  });
  showPreset();
  preview();
}
