const form = document.querySelector("form");
const entries = [...document.querySelectorAll("article")].map((entry) => [entry, entry.textContent.toLowerCase()]);

function filter() {
  const words = form.querySelector("[type=search]").value.toLowerCase().split(/\s+/);
  const verdicts = [...form.querySelectorAll(":checked")].map((box) => box.value);
  for (const [entry, text] of entries) {
    entry.hidden = !verdicts.includes(entry.dataset.verdict) || !words.every((word) => text.includes(word));
  }
  document.querySelector("#nothing").hidden = entries.some(([entry]) => !entry.hidden);
}

form.addEventListener("input", filter);
form.addEventListener("submit", (event) => event.preventDefault());
filter();
