// Figures as text, and text as elements.

const PIPES = ["scalar", "vec", "mte2", "mte3"];
const byId = (id) => document.getElementById(id);
const percent = (share) => Math.round(100 * share) + "%";
const micro = (us, digits = 2) =>
  us.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }) + " µs";
const keyOf = (file, line) => `${file}:${line}`;
const where = (key) => key.split(/[\\/]/).pop();

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function addBar(parent, share, name) {
  const bar = add(add(parent, "div", "", "track"), "div");
  bar.style.cssText = `width: ${Math.min(100, 100 * share)}%; background: var(--${name})`;
}

function addLink(parent, key, follow) {
  Object.assign(add(parent, "a", where(key)), { href: "#", onclick: () => (follow(key), false) });
}

function describe(slice, estimate) {
  const ns = slice.end - slice.start, cycles = Math.round((ns * estimate.clock_mhz) / 1000);
  const title = `${slice.name}${slice.waits ? " waits" : ""}: ${micro(ns / 1000, 3)}, ${cycles.toLocaleString("en")} cycles`;
  return [title, slice.detail].filter(Boolean);
}
