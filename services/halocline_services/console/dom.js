/** Builds elements. Strings always become text nodes, so nothing that a user wrote can be markup. */

/** @typedef {Node | string | false | null | undefined} Child */

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]> | string} properties or just the class
 * @param {...Child} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  fill(element, ...children);
  return element;
}

/**
 * @param {Element} element
 * @param {...Child} children
 */
export function fill(element, ...children) {
  element.replaceChildren(...children.flatMap((child) => child || []));
}

/**
 * Like `fill`, but nodes that stand are kept, so a redraw under the pointer loses no click, focus or
 * selected text. A child with an id is never reused for another, so a button that has the focus cannot come
 * to stand for a different alarm. Of event handlers, only `onclick` is carried over.
 * @param {Element} element
 * @param {...Child} children
 */
export function patch(element, ...children) {
  const wanted = children
    .flatMap((child) => child || [])
    .map((child) => (typeof child === "string" ? new Text(child) : child));
  const wantedIds = new Set(wanted.map(idOf));
  for (const child of [...element.children]) if (child.id && !wantedIds.has(child.id)) child.remove();
  wanted.forEach((next, index) => {
    if (idOf(next) !== idOf(element.childNodes[index]) || !element.childNodes[index]) {
      element.insertBefore(element.children.namedItem(idOf(next)) ?? next, element.childNodes[index] ?? null);
    }
    const standing = element.childNodes[index];
    if (standing === next) return;
    if (standing.nodeName !== next.nodeName) standing.replaceWith(next);
    else if (standing instanceof HTMLElement && next instanceof HTMLElement) patchElement(standing, next);
    else if (standing.nodeValue !== next.nodeValue) standing.nodeValue = next.nodeValue;
  });
  while (element.childNodes.length > wanted.length) element.lastChild?.remove();
}

/** @param {Node | undefined} node */
const idOf = (node) => (node instanceof Element ? node.id : "");

/**
 * @param {HTMLElement} standing
 * @param {HTMLElement} next
 */
function patchElement(standing, next) {
  for (const name of standing.getAttributeNames())
    if (!next.hasAttribute(name)) standing.removeAttribute(name);
  for (const { name, value } of next.attributes) {
    if (standing.getAttribute(name) !== value) standing.setAttribute(name, value);
  }
  standing.onclick = next.onclick;
  patch(standing, ...next.childNodes);
}

/**
 * @param {string} label
 * @param {() => void} onclick
 * @param {Partial<HTMLButtonElement>} properties
 */
export function button(label, onclick, properties = {}) {
  return h("button", { type: "button", onclick, ...properties }, label);
}

/**
 * Buttons of which one is pressed.
 * @param {string} label
 * @param {Record<string, string>} options labels by value
 * @param {string} chosen
 * @param {(value: string) => void} choose
 */
export function choice(label, options, chosen, choose) {
  const buttons = Object.entries(options).map(([value, text]) =>
    button(text, () => choose(value), { ariaPressed: String(value === chosen) }),
  );
  return h("span", { className: "choice", role: "group", ariaLabel: label }, ...buttons);
}

/**
 * @param {string[]} headings
 * @param {HTMLTableRowElement[]} rows
 */
export function table(headings, rows) {
  const head = h("tr", {}, ...headings.map((heading) => h("th", { scope: "col" }, heading)));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, ...rows));
}

/**
 * @param {Partial<HTMLTableRowElement> | string} properties
 * @param {...Child} cells
 */
export function row(properties, ...cells) {
  return h("tr", properties, ...cells.map((cell) => h("td", {}, cell)));
}

/**
 * A state in words, with a colour and a shape of its own.
 * @param {import("./data/api.js").Tone} tone
 * @param {string} text
 */
export function badge(tone, text) {
  return h("span", `badge ${tone}`, text);
}

/**
 * @param {HTMLSelectElement} select
 * @param {string[][]} options values and labels
 * @param {string} chosen
 */
export function offer(select, options, chosen = "") {
  patch(select, ...options.map(([value, label]) => h("option", { value }, label)));
  if (select.value !== chosen) select.value = chosen;
}
