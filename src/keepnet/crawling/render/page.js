// Runs in each page before its own scripts. It counts changes, scrolls, clicks, and writes the page out as it is
// shown: with its open shadow roots, and with the rows that a list has dropped to make room for others.
(() => {
  const LARGEST_ROW = 100000; // characters of text; anything larger is a part of the page
  const LONG_LIST = 20; // rows, within which no other list is looked for
  const { setTimeout, requestAnimationFrame } = window;
  let changes = 0;
  const descriptions = new WeakMap(); // by row, until something in it changes
  const parentOf = (node) => node.parentNode || node.host;

  const observer = new MutationObserver((records) => {
    changes++;
    for (const record of records) for (let node = record.target; node; node = parentOf(node)) descriptions.delete(node);
  });
  const watch = (root) => observer.observe(root, { subtree: true, childList: true, characterData: true });
  watch(document);
  const { attachShadow } = Element.prototype;
  Element.prototype.attachShadow = function (options) {
    const root = attachShadow.call(this, options);
    watch(root);
    return root;
  };

  function allElements(root = document, found = []) {
    for (const element of root.querySelectorAll("*")) {
      found.push(element);
      if (element.shadowRoot) allElements(element.shadowRoot, found);
    }
    return found;
  }

  // Writing out

  // Gives the elements that `outerHTML` would get wrong, because of what they hold.
  function holdersOf(elements) {
    const holders = new Set();
    for (let node of elements) for (; node && !holders.has(node); node = parentOf(node)) holders.add(node);
    return holders;
  }
  const isComposed = (element) => element.shadowRoot || (element.localName === "slot" && element.getRootNode().host);

  function childrenShown(element) {
    if (element.shadowRoot) {
      const unslotted = [...element.children].filter((child) => !child.assignedSlot);
      return [...[...element.shadowRoot.childNodes].filter((child) => child.localName !== "style"), ...unslotted];
    }
    const assigned = element.assignedNodes ? element.assignedNodes() : [];
    return assigned.length ? assigned : [...element.childNodes];
  }

  let inert;
  function markupOf(node, holders, restored) {
    if (node.nodeType === Node.TEXT_NODE) return node.data.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
    if (node.nodeType !== Node.ELEMENT_NODE) return "";
    if (!holders.has(node)) return node.outerHTML;
    const inner =
      restored.get(node) ??
      childrenShown(node)
        .map((child) => markupOf(child, holders, restored))
        .join("");
    return node.localName === "slot" ? inner : wrapped(node, inner);
  }

  function wrapped(element, inner) {
    inert ??= document.implementation.createHTMLDocument(""); // where a copy runs no constructor
    const tags = inert.importNode(element, false).outerHTML;
    const end = tags.lastIndexOf("</");
    return end < 0 ? tags : tags.slice(0, end) + inner + tags.slice(end);
  }

  // Gives null where the browser's own form will do.
  function html() {
    const restored = new Map();
    let strays = "";
    for (const list of lists) {
      if (!hasDropped(list)) continue;
      const rows = list.rows.map((row) => row.markup).join("");
      if (list.element.isConnected) restored.set(list.element, rows);
      else if (!list.ancestors.some((one) => lists.some((other) => other.element === one && hasDropped(other))))
        strays += wrapped(list.element, rows);
    }
    const holders = holdersOf([...allElements().filter(isComposed), ...restored.keys()]);
    if (!holders.size && !strays) return null;
    const doctype = document.doctype ? new XMLSerializer().serializeToString(document.doctype) : "";
    return doctype + markupOf(document.documentElement, holders, restored) + strays;
  }

  // Lists. Each keeps every row that it has had, in order, and marks those that it has now.

  let lists = [];
  const hasDropped = (list) => list.rows.length > 0 && list.rows.some((row) => !row.isPresent) && list.hasMoved;

  function describe(element, holders) {
    if (!descriptions.has(element)) {
      const isPart = element.textContent.length > LARGEST_ROW || /^(script|style|template)$/.test(element.localName);
      const markup = markupOf(element, holders, new Map());
      const words = isPart
        ? []
        : markup
            .replace(/<[^>]*>/g, " ")
            .split(/\s+/)
            .filter(Boolean);
      const names = isPart ? [] : markup.match(/\s(href|alt|data-(row-?)?index|aria-rowindex)="[^"]*"/g) || [];
      descriptions.set(element, { markup, words, signature: words.join(" ") + names.join("") });
    }
    return descriptions.get(element);
  }

  function placeOf(element, list) {
    const box = element.getBoundingClientRect();
    return { top: box.top + list.scrolled, left: box.left, height: box.height };
  }

  function hasOnlyGained(before, after) {
    let matched = 0;
    for (const word of after.words) if (word === before.words[matched]) matched++;
    return matched === before.words.length && after.words.length > matched;
  }
  const isAtSamePlace = (one, other) =>
    Math.abs(one.top - other.top) <= Math.min(one.height, other.height) / 2 && Math.abs(one.left - other.left) < 10;

  // Tells, for each row that is no longer there, whether it was dropped or has only been updated.
  function update(list, holders, isClick, grown) {
    list.scrolled = 0;
    for (let node = list.element; node; node = parentOf(node)) list.scrolled += node.scrollTop || 0;
    const before = list.rows.filter((row) => row.isPresent);
    for (const row of before) row.isPresent = false;
    const [were, known] = [before, list.rows].map((rows) => Map.groupBy(rows, (row) => row.signature));
    let added = [];
    for (const element of list.element.children) {
      const now = { element, ...describe(element, holders), ...placeOf(element, list), isPresent: true };
      if (!now.signature) continue;
      // Rows that read the same are one, unless they are there together or lie far apart.
      const isSame = (row) => !row.isPresent && Math.abs(row.top - now.top) < Math.max(now.height / 2, 1);
      const alike = were.get(now.signature) || [];
      const isAlone = known.get(now.signature)?.length === 1;
      const same = known.get(now.signature)?.find(isSame) || (isAlone && alike.find((row) => !row.isPresent));
      if (same) Object.assign(same, now);
      else added.push(now);
    }
    let gone = before.filter((row) => !row.isPresent);
    if (added.length && !gone.length) grown.push(list.element);
    const takeAsUpdates = (isUpdate) => {
      gone = gone.filter((row) => {
        const now = added.find((one) => !one.isTaken && isUpdate(row, one));
        if (now) (Object.assign(row, now), (now.isTaken = true));
        return !now;
      });
    };
    const holdsGrown = (row) => grown.some((one) => row.element.contains(one));
    takeAsUpdates((row, now) => row.element === now.element && (hasOnlyGained(row, now) || holdsGrown(row)));
    const isNextPage = isClick && gone.length >= 0.6 * before.length && added.length < 1.5 * before.length;
    if (!isNextPage) takeAsUpdates(isAtSamePlace);
    added = added.filter((row) => !row.isTaken).sort((one, other) => one.top - other.top || one.left - other.left);
    // A list that recycles loses its first rows. One that loses its last has lost a notice, such as "Loading…".
    const lowestAdded = added.length ? added.at(-1).top : -Infinity;
    const staying = before.filter((row) => row.isPresent && row.top < lowestAdded);
    const isAbove = (row) => staying.filter((one) => one.top < row.top).length <= Math.min(2, staying.length / 2);
    const dropped = new Set(
      isNextPage || (!isClick && list.scrolled !== list.scrolledBefore)
        ? gone.filter((row) => isNextPage || isAbove(row))
        : [],
    );
    list.hasMoved ||= dropped.size > 0;
    list.scrolledBefore = list.scrolled;
    const removed = new Set(gone.filter((row) => !dropped.has(row)));
    list.rows = [...list.rows.filter((row) => !removed.has(row)), ...added];
  }

  function pathOf(element) {
    const name = (node) => node.localName + (node.id ? `#${node.id}` : `.${node.classList[0] || ""}`);
    return element.parentElement ? `${pathOf(element.parentElement)}>${name(element)}` : name(element);
  }

  function findLists(elements) {
    const tracked = new Map(lists.map((list) => [list.element, list]));
    // A page may make its list anew each time.
    const orphans = new Map(lists.filter((list) => !list.element.isConnected).map((list) => [list.path, list]));
    const tags = new Set([...orphans.values()].map((list) => list.element.localName));
    const found = [];
    const withinLong = new Set();
    for (const element of elements) {
      const parent = element.parentElement;
      if (withinLong.has(parent) || element.localName === "head") {
        withinLong.add(element);
        continue;
      }
      let list = tracked.get(element);
      if (!list && tags.has(element.localName) && (list = orphans.get(pathOf(element)))) orphans.delete(list.path);
      if (!list && element.childElementCount >= 3) list = { rows: [], path: pathOf(element) };
      if (!list) continue;
      list.element = element;
      list.ancestors = [...holdersOf([parent])];
      found.push(list);
      const alike = [...element.children].filter((child) => child.localName === element.children[1]?.localName);
      if (alike.length > LONG_LIST && element !== document.body) withinLong.add(element);
    }
    return [...found, ...[...orphans.values()].filter(hasDropped)];
  }

  let scrollers = [];

  // Gives the length of the page's text with that of the dropped rows, and how far it can be scrolled.
  function record(isClick) {
    const elements = allElements();
    const holders = holdersOf(elements.filter(isComposed));
    const overflows = (one) => one.clientHeight > 50 && one.scrollHeight > one.clientHeight + 1;
    const inner = elements.filter((one) => overflows(one) && /auto|scroll/.test(getComputedStyle(one).overflowY));
    scrollers = [...new Set([document.scrollingElement, ...inner])].filter(Boolean);
    lists = findLists(elements);
    const grown = [];
    for (const list of lists.toReversed()) if (list.element.isConnected) update(list, holders, isClick, grown);
    const sum = (things, size) => things.reduce((total, one) => total + size(one), 0);
    const roots = [document.documentElement, ...elements.map((one) => one.shadowRoot).filter(Boolean)];
    const dropped = sum(lists, (list) => sum(list.rows, (row) => (row.isPresent ? 0 : row.signature.length)));
    const size = sum(roots, (root) => root.textContent.length) + dropped + elements.length;
    return [size, sum(scrollers, (one) => one.scrollHeight)];
  }

  // Acting

  const stuck = new WeakMap(); // the height at which a scroller would not move
  const hasRoom = (one) =>
    one.scrollTop + one.clientHeight < one.scrollHeight - 2 && stuck.get(one) !== one.scrollHeight;
  const nextFrame = () => new Promise((done) => (requestAnimationFrame(() => setTimeout(done)), setTimeout(done, 100)));

  // Says whether the foot of a scroller is blank, as it is until a list that waits for a pause has drawn its rows.
  function isBlank(scroller) {
    const box =
      scroller === document.scrollingElement
        ? new DOMRect(0, 0, innerWidth, innerHeight)
        : scroller.getBoundingClientRect();
    return [0.03, 0.25, 0.5, 0.75].every((share) => {
      const hit = document.elementFromPoint(box.left + share * box.width, Math.min(box.bottom, innerHeight) - 8);
      return !hit || hit.offsetHeight >= box.height || !hit.textContent.trim();
    });
  }

  // Scrolls a screen at a time, so that every row is drawn, until the page reacts or ends.
  async function scroll() {
    const [changesBefore, started] = [changes, Date.now()];
    while (changes === changesBefore && Date.now() < started + 2000) {
      const scroller =
        scrollers.find((one) => one !== document.scrollingElement && hasRoom(one)) || scrollers.find(hasRoom);
      if (!scroller) return;
      const top = scroller.scrollTop;
      scroller.scrollTo({ top: top + 0.8 * Math.min(scroller.clientHeight, innerHeight), behavior: "instant" });
      if (scroller.scrollTop <= top) stuck.set(scroller, scroller.scrollHeight);
      await nextFrame();
      await nextFrame();
      if (isBlank(scroller)) return;
    }
  }

  const spent = new WeakSet(); // buttons that brought nothing
  let lastClicked;
  let futile = 0; // clicks in a row that brought nothing but a new button

  function buttonFor(selector) {
    const isOff = (one) => one.matches(':disabled, [aria-disabled="true"], [aria-expanded="true"]') || spent.has(one);
    const roots = [
      document,
      ...allElements()
        .map((one) => one.shadowRoot)
        .filter(Boolean),
    ];
    const found = selector && futile < 2 ? roots.flatMap((root) => [...root.querySelectorAll(selector)]) : [];
    return found.find((one) => !isOff(one) && one.checkVisibility({ visibilityProperty: true }));
  }

  const state = (selector) => ({ canScroll: scrollers.some(hasRoom), canClick: Boolean(buttonFor(selector)) });

  function click(selector) {
    lastClicked = buttonFor(selector);
    for (const type of ["pointerdown", "mousedown", "pointerup", "mouseup", "click"]) {
      const event = new (type.startsWith("pointer") ? PointerEvent : MouseEvent)(type, {
        bubbles: true,
        cancelable: true,
        composed: true,
      });
      lastClicked?.dispatchEvent(event);
    }
  }

  function clicked(broughtMore) {
    if (!broughtMore && lastClicked) spent.add(lastClicked);
    futile = broughtMore || lastClicked?.isConnected ? 0 : futile + 1;
  }

  Object.defineProperty(window, "__keepnet", {
    value: { changes: () => changes, html, record, state, scroll, click, clicked },
  });
})();
