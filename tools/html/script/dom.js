/* Building elements. Text from a dump only ever becomes a text node, never markup. */

/** @param {string} id */
function byId(id) {
  const element = document.getElementById(id);
  if (!element) throw new Error(`the page has no #${id}`);
  return element;
}

/** @param {string} id */
function inputById(id) {
  return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} classes
 * @param {...(Node | string)} children
 */
function make(tag, classes = "", ...children) {
  const element = document.createElement(tag);
  if (classes) element.className = classes;
  element.append(...children);
  return element;
}

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {...(Node | string)} children
 */
function makeSvg(tag, attributes, ...children) {
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, String(value));
  element.append(...children);
  return element;
}

/**
 * @param {string} classes
 * @param {() => void} action
 * @param {...(Node | string)} children
 */
function makeButton(classes, action, ...children) {
  const button = make("button", classes, ...children);
  button.type = "button";
  button.addEventListener("click", action);
  return button;
}

/**
 * @param {string} title
 * @param {string} remark
 */
function makeHeading(title, remark) {
  return make("div", "heading", make("h2", "", title), make("span", "muted", remark));
}

/**
 * Runs the action that `actions` has for a key, unless the browser has a claim on it.
 * @param {HTMLElement} element
 * @param {Record<string, () => void>} actions
 */
function onKeys(element, actions) {
  element.addEventListener("keydown", (event) => {
    if (!(event.key in actions) || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    actions[event.key]();
  });
}

/**
 * @param {HTMLElement} element
 * @param {() => void} action
 */
function onWidthChange(element, action) {
  let width = 0;
  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    // The action may change the height, which is an error while observers are running.
    if (width) requestAnimationFrame(action);
  }).observe(element);
}

/**
 * @param {HTMLElement} element
 * @param {(event: MouseEvent) => string[]} describe the lines to show for the pointer, or none
 */
function addTooltip(element, describe) {
  const tooltip = byId("tooltip");
  element.addEventListener("mousemove", (event) => {
    const lines = describe(event);
    tooltip.hidden = !lines.length;
    tooltip.replaceChildren(...lines.map((line) => make("div", "", line)));
    const right = document.documentElement.clientWidth - tooltip.offsetWidth - 8;
    const fitsBelow = event.clientY + 24 + tooltip.offsetHeight < innerHeight;
    tooltip.style.left = `${clamp(event.clientX + 12, 0, right)}px`;
    tooltip.style.top = `${event.clientY + (fitsBelow ? 18 : -10 - tooltip.offsetHeight)}px`;
  });
  for (const type of ["mouseleave", "wheel", "keydown", "click"])
    element.addEventListener(type, () => (tooltip.hidden = true), { passive: true });
}

/**
 * @param {number} value
 * @param {number} least wins if the two conflict
 * @param {number} most
 */
function clamp(value, least, most) {
  return Math.max(least, Math.min(value, most));
}
