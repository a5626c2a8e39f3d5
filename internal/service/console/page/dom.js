// Builds and updates the page. Strings only ever become text nodes or attribute values, never markup.

export const byId = (id) => document.getElementById(id);

// Control and direction characters could make one name read as another, so they are spelt out.
const invisible = /[\p{Cc}\p{Cf}\p{Zl}\p{Zp}]/gu;
export const visible = (text) => String(text).replace(invisible, (c) => `\\u${c.codePointAt(0).toString(16).padStart(4, "0")}`);

function fill(element, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) setAttribute(element, name, value);
  element.append(...nodes(children));
  return element;
}

function nodes(children) {
  return children.flat(2).filter(Boolean).map((child) => (child instanceof Node ? child : new Text(visible(child))));
}

function setAttribute(element, name, value) {
  // The Content-Security-Policy forbids the style attribute, but not the style object.
  if (name === "style") element.style.cssText = value;
  else element.setAttribute(name, value);
}

export const h = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);

export const svg = (tag, attributes = {}, ...children) =>
  fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// show makes these the children of parent. What is there already is changed in place,
// matched by data-key or else by position, so that focus, selection and scrolling survive a refresh.
export function show(parent, ...children) {
  const kept = new Map([...parent.childNodes].map((node, i) => [keyOf(node, i), node]));
  const wanted = nodes(children).map((node, i) => {
    const old = kept.get(keyOf(node, i));
    kept.delete(keyOf(node, i));
    return old ? update(old, node) : node;
  });
  for (const node of kept.values()) node.remove();
  let next = parent.firstChild;
  for (const node of wanted) {
    if (node === next) next = next.nextSibling;
    else if (next && node.contains(document.activeElement)) {
      // Moving it would take the focus away, so the others make way.
      while (next !== node) {
        const passed = next;
        next = next.nextSibling;
        passed.remove();
      }
      next = node.nextSibling;
    } else parent.insertBefore(node, next);
  }
  while (parent.childNodes.length > wanted.length) parent.lastChild.remove();
}

const keyOf = (node, i) => `${node.nodeName} ${node.dataset?.key === undefined ? i : `key ${node.dataset.key}`}`;

function update(old, node) {
  if (old.isEqualNode(node)) return old;
  if (old instanceof Text) {
    old.data = node.data;
    return old;
  }
  for (const name of old.getAttributeNames()) if (!node.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of node.attributes) if (old.getAttribute(name) !== value) setAttribute(old, name, value);
  show(old, [...node.childNodes]);
  return old;
}

// storyHash is the address of a story. kind is "pod", "node", "deployment" or "statefulset".
export const storyHash = (kind, name) => `#/${kind}/${name.split("/").map(encodeURIComponent).join("/")}`;

export const storyLink = (kind, name, text = name) =>
  h("a", { href: storyHash(kind, name), class: "clip", title: visible(name), "data-key": `${kind} ${name}` }, text);

// none returns the words for an empty list, unless the console knows too little to say that it is empty.
export const none = (words) => (["live", "paused", "recording"].includes(document.body.dataset.state) ? words : "None known.");

// toggle makes a button switch between pressed and not.
export function toggle(button, changed) {
  button.addEventListener("click", () => {
    const pressed = button.ariaPressed !== "true";
    button.ariaPressed = String(pressed);
    changed(pressed);
  });
}
