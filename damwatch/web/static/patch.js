// Makes a part of the page equal to a fresh copy, in place, so that the focus, the cursor, a
// selection and the scroll position all stay.

const OWN_ATTRIBUTES = { DETAILS: "open", DIALOG: "open", TR: "hidden" }; // the reader's, not the server's
const typedIn = new WeakSet();

export const hold = (form) => typedIn.add(form);
export const release = (form) => typedIn.delete(form);

// A date that is half typed has no value yet, and has fired no event.
function isInUse(form) {
  const isBusy = (field) => field === document.activeElement || field.validity.badInput;
  return typedIn.has(form) || [...form.querySelectorAll("input, select")].some(isBusy);
}

export function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) return void (old.nodeValue = fresh.nodeValue);
  // A form in use keeps the alarm as it was seen, so that an answer to what has grown is refused.
  // It only gains buttons, as when the alarm must be acknowledged again.
  if (old.matches("form") && isInUse(old)) {
    return old.append(...[...fresh.querySelectorAll("button[id]")].filter(({ id }) => !document.getElementById(id)));
  }
  const isChart = old.matches(".chart");
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === (isChart ? "class" : OWN_ATTRIBUTES[old.nodeName])) continue;
    if (value === null) old.removeAttribute(name);
    else if (value !== old.getAttribute(name)) old.setAttribute(name, value);
  }
  if (!isChart) patchChildren(old, fresh);
}

// A child with an id is matched wherever it is, and any other by its place.
function patchChildren(old, fresh) {
  const byId = new Map([...old.children].map((child) => [child.id, child]));
  let next = old.firstChild;
  const dropUntil = (end) => {
    while (next && next !== end) next = drop(next);
  };
  for (const child of [...fresh.childNodes]) {
    const match = child.id ? byId.get(child.id) : !next?.id && next;
    if (!match?.isConnected || match.nodeName !== child.nodeName) {
      old.insertBefore(child, next);
      continue;
    }
    dropUntil(match);
    patch(match, child);
    next = match.nextSibling;
  }
  dropUntil(null);
}

// Returns the node after it. What holds a form in use stays, as when a sign-in has ended.
function drop(node) {
  const after = node.nextSibling;
  const within = (selector) => (node.matches?.(selector) ? [node] : [...(node.querySelectorAll?.(selector) ?? [])]);
  if (!within("form").some(isInUse)) {
    within(".chart").forEach((chart) => window.Plotly?.purge(chart));
    node.remove();
  }
  return after;
}
