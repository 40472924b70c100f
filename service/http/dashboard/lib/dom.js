// Element construction. Strings only ever become text nodes or attribute values, so users' text is never markup.

const SVG_NAMESPACE = "http://www.w3.org/2000/svg";

/**
 * @template Tags
 * @typedef {{[Tag in keyof Tags]: (attributes?: Attributes | Content, ...content: Content[]) => Tags[Tag]}} Factories
 */

/** @param {(tag: string) => Element} createElement */
function createFactories(createElement) {
  /** @type {(tag: string, ...content: (Attributes | Content)[]) => Element} */
  const buildElement = (tag, ...content) => {
    const element = createElement(tag);
    if (content[0]?.constructor === Object) setAttributes(element, /** @type {Attributes} */ (content.shift()));
    element.append(createFragment(/** @type {Content[]} */ (content)));
    return element;
  };
  return new Proxy({}, { get: (_, tag) => buildElement.bind(null, String(tag)) });
}

/** `html.p({ class: "hint" }, "text")` creates an element. The attributes are optional. */
export const html = /** @type {Factories<HTMLElementTagNameMap>} */ (
  createFactories((tag) => document.createElement(tag))
);

export const svg = /** @type {Factories<SVGElementTagNameMap>} */ (
  createFactories((tag) => document.createElementNS(SVG_NAMESPACE, tag))
);

/** @type {(element: Element, attributes: Attributes) => void} */
function setAttributes(element, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") element.addEventListener(name.slice(2), /** @type {EventListener} */ (value));
    else if (value != null && value !== false) element.setAttribute(name, value === true ? "" : String(value));
  }
}

/** @type {(content: Content, fragment?: DocumentFragment) => DocumentFragment} */
function createFragment(content, fragment = document.createDocumentFragment()) {
  if (Array.isArray(content)) for (const child of content) createFragment(child, fragment);
  else if (content != null && content !== false) fragment.append(content instanceof Node ? content : String(content));
  return fragment;
}

/**
 * Return the descendants of `root` that match `selector`.
 * @type {(root: ParentNode, selector: string) => HTMLElement[]}
 */
export const findAll = (root, selector) => [
  .../** @type {NodeListOf<HTMLElement>} */ (root.querySelectorAll(selector)),
];

/**
 * Focus the descendant of `root` whose `data-key` or `name` is `key`.
 * @type {(root: ParentNode, key: string, options?: FocusOptions) => void}
 */
export function focusByKey(root, key, options) {
  findAll(root, `[data-key="${CSS.escape(key)}"], [name="${CSS.escape(key)}"]`)[0]?.focus(options);
}

/**
 * Replace the children of `parent`, keeping the keyboard focus and the scroll offsets of tables.
 * @type {(parent: Element, ...content: Content[]) => void}
 */
export function replaceContent(parent, ...content) {
  const focused = parent.contains(document.activeElement) ? document.activeElement : null;
  const focusKey = focused?.getAttribute("data-key") ?? focused?.getAttribute("name");
  const offsets = findAll(parent, ".scroller").map(({ scrollLeft, scrollTop }) => ({ scrollLeft, scrollTop }));
  parent.replaceChildren(createFragment(content));
  for (const [index, scroller] of findAll(parent, ".scroller").entries()) Object.assign(scroller, offsets[index]);
  if (focusKey) focusByKey(parent, focusKey, { preventScroll: true });
}

let lastElementId = 0;

/** Return a unique value for an `id` attribute. */
export const createElementId = () => `element-${++lastElementId}`;
