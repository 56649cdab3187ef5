// Keeps a part marked data-live up to date. It is patched in place, so focus, scrolling and selections stay.
import { ask, quietly } from "./requests.js";

const PERIOD = 1500, PATIENCE = 15000;
let updatedAt = new Date(), timer;

// What makes a node the same one in a fresh copy. A button that does something else is another.
function identity(node) {
  const own = node.localName === "button" ? node.value : node.localName === "a" && node.className ? node.getAttribute("href") : "";
  return `${node.nodeName} ${node.dataset?.key ?? ""} ${own}`;
}

function patch(old, fresh) {
  if (!old.attributes) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === old.getAttribute(name)) continue;
    value === null ? old.removeAttribute(name) : old.setAttribute(name, value);
  }
  let next = old.firstChild;
  for (const child of [...fresh.childNodes]) {
    let match = next;
    // White space is not sought further on, or all before it would be dropped.
    while (match && child.attributes && identity(match) !== identity(child)) match = match.nextSibling;
    if (!match || identity(match) !== identity(child)) {
      old.insertBefore(child, next);
      continue;
    }
    while (next !== match) next = removed(next);
    patch(match, child);
    next = match.nextSibling;
  }
  while (next) next = removed(next);
}

function removed(node) {
  const next = node.nextSibling;
  node.remove();
  return next;
}

async function refresh() {
  clearTimeout(timer);
  const part = document.querySelector("[data-live]");
  if (!part) return;
  if (!document.hidden) {
    try {
      const since = `This page is as it was at ${updatedAt.toLocaleTimeString()}.`;
      const answer = await ask(location.href, since, { headers: {}, signal: AbortSignal.timeout(PATIENCE) });
      const fresh = new DOMParser().parseFromString(await answer.text(), "text/html").getElementById(part.id);
      fresh ? patch(part, fresh) : part.removeAttribute("data-live");
      updatedAt = new Date();
    } catch (error) {
      if (!["TimeoutError", "TypeError"].includes(error.name)) quietly(error); // its body broke off
    }
  }
  clearTimeout(timer);
  timer = setTimeout(refresh, PERIOD);
}

timer = setTimeout(refresh, 1000);
document.addEventListener("visibilitychange", refresh);
