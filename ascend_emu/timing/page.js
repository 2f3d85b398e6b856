const PIPES = ["scalar", "vec", "mte2", "mte3"];
const LANES = [0, 2, 1, 3]; // each pipe's row, so that data flows downwards
const GUTTER = 62, AXIS = 24, LANE = 50, BAR = 24, MOST_ARROWS = 400;
const byId = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.body).getPropertyValue("--" + name);
const percent = (us) => Math.round((100 * us) / data.task_us) + "%";
const micro = (us, digits = 2) =>
  us.toLocaleString("en", { minimumFractionDigits: digits, maximumFractionDigits: digits }) + " µs";
const where = (file, line) => file.split(/[\\/]/).pop() + ":" + line;

function add(parent, tag, text = "", className = "") {
  return parent.appendChild(Object.assign(document.createElement(tag), { textContent: text, className }));
}

function addBar(parent, share, name) {
  const bar = add(add(parent, "div", "", "track"), "div");
  bar.style.cssText = `width: ${Math.min(100, 100 * share)}%; background: var(--${name})`;
}

// Source

const rows = new Map();
let chosenLine = "";

function chooseLine(file, line, scroll = true) {
  rows.get(chosenLine)?.classList.remove("chosen");
  const row = rows.get((chosenLine = `${file}:${line}`));
  row?.classList.add("chosen");
  if (row && scroll) byId("source").scrollTop = row.offsetTop - byId("source").clientHeight / 2;
  draw();
}

function showSource() {
  const table = byId("source").firstChild;
  for (const { file, lines } of data.sources) {
    add(add(table, "tr"), "th", file).colSpan = 5;
    lines.forEach(([number, text], k) => {
      const row = add(table, "tr", "", k && lines[k - 1][0] !== number - 1 ? "gap" : "");
      const costs = data.lines.filter((each) => each.file === file && each.line === number);
      const us = costs.reduce((sum, each) => sum + each.us, 0);
      add(row, "td", costs.length ? micro(us) : "", "number");
      add(row, "td", [...new Set(costs.map((each) => each.pipe))].join("+"), "faint");
      addBar(add(row, "td"), us && Math.min(1, us / data.lines[0].us), costs[0]?.pipe);
      add(row, "td", number, "number faint");
      add(row, "td", text, "code");
      row.onclick = () => chooseLine(file, number, false);
      rows.set(`${file}:${number}`, row);
    });
  }
}

// Timeline

const canvas = byId("timeline"), pen = canvas.getContext("2d");
const whole = 1000 * data.task_us;
let slices = [], from = 0, to = whole;
const xOf = (time) => GUTTER + ((time - from) / (to - from)) * (canvas.clientWidth - GUTTER);
const timeOf = (x) => from + ((x - GUTTER) / (canvas.clientWidth - GUTTER)) * (to - from);
const yOf = (pipe) => AXIS + (LANES[pipe] + 0.5) * LANE;

function chooseCore(core) {
  slices = data.slices[core].map(([pipe, start, end, label, cause]) => {
    const [name, file, line, detail, waits] = data.labels[label];
    return { pipe, start, end, cause, name, file, line, detail, waits, key: `${file}:${line}` };
  });
  byId("core").value = core;
  [...byId("cores").children].forEach((bar, k) => bar.classList.toggle("chosen", k === core));
  draw();
}

function view(start, span) {
  span = Math.min(whole, Math.max(5, span));
  from = Math.max(0, Math.min(start, whole - span));
  to = from + span;
  draw();
}

function zoom(factor, around = (from + to) / 2) {
  view(around - (around - from) * factor, (to - from) * factor);
}

function drawAxis(width, height) {
  const rough = ((to - from) * 110) / width, power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
  const digits = Math.max(0, 3 - Math.floor(Math.log10(step)));
  for (let time = Math.ceil(from / step) * step; time <= to; time += step) {
    pen.fillStyle = colour("rule");
    pen.fillRect(xOf(time), 4, 1, height);
    pen.fillStyle = colour("faint");
    pen.fillText(micro(time / 1000, digits), xOf(time) + 4, AXIS / 2);
  }
  byId("range").textContent = `${micro(from / 1000, 3)} to ${micro(to / 1000, 3)}`;
}

function drawSlices(visible, width) {
  const fills = PIPES.map(colour), ink = colour("ink"), painted = new Map();
  for (const slice of visible) {
    const left = Math.max(GUTTER, xOf(slice.start)), right = Math.min(width, xOf(slice.end)), y = yOf(slice.pipe);
    const layer = slice.pipe + 4 * slice.waits, chosen = slice.key === chosenLine;
    if (slice.end === slice.start || (right < painted.get(layer) && !chosen)) continue;
    painted.set(layer, right + 0.5);
    const height = slice.waits ? 3 : BAR, length = right - left > 3 ? right - left - 1 : Math.max(0.7, right - left);
    pen.fillStyle = slice.waits ? "#c3cad5" : fills[slice.pipe];
    pen.fillRect(left, y - height / 2, length, height);
    pen.fillStyle = ink;
    if (chosen) pen.fillRect(left, y + BAR / 2, length, 3);
    pen.fillStyle = "white";
    if (!slice.waits && length > 20 && pen.measureText(slice.name).width < length - 8) {
      pen.fillText(slice.name, left + 4, y);
    }
  }
}

function drawArrows(visible) {
  const waits = visible.filter((each) => each.cause >= 0 && slices[each.cause].pipe !== each.pipe);
  if (waits.length > MOST_ARROWS) return;
  pen.strokeStyle = pen.fillStyle = colour("ink");
  for (const wait of waits) {
    const set = slices[wait.cause], way = Math.sign(yOf(wait.pipe) - yOf(set.pipe));
    const x = xOf(wait.end), y = yOf(wait.pipe) - (way * BAR) / 2;
    pen.globalAlpha = set.end >= wait.end && wait.end > wait.start ? 0.85 : 0.15; // dark if the pipe stood waiting
    pen.beginPath();
    pen.moveTo(xOf(set.end), yOf(set.pipe) + (way * BAR) / 2);
    pen.lineTo(x, y - 5 * way);
    pen.stroke();
    pen.fill(new Path2D(`M${x} ${y} l-3 ${-6 * way} h6 z`));
  }
  pen.globalAlpha = 1;
}

function draw() {
  const { clientWidth: width, clientHeight: height } = canvas;
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  pen.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
  const visible = slices.filter((each) => each.end >= from && each.start <= to);
  drawAxis(width, height);
  drawSlices(visible, width);
  if (byId("arrows").checked) drawArrows(visible);
  pen.fillStyle = colour("well");
  pen.fillRect(0, 0, GUTTER, height);
  pen.fillStyle = colour("ink");
  PIPES.forEach((name, pipe) => pen.fillText(name, 8, yOf(pipe)));
}

function sliceAt({ offsetX: x, offsetY: y }) {
  const near = (each) => x > GUTTER && xOf(each.start) - 1 <= x && x <= xOf(each.end) + 1;
  const hits = slices.filter((each) => Math.abs(yOf(each.pipe) - y) <= BAR / 2 && each.end > each.start && near(each));
  return hits.find((each) => !each.waits) ?? hits[0];
}

function showTip(event) {
  const slice = sliceAt(event), tip = byId("tip");
  tip.hidden = !slice;
  if (!slice) return;
  const ns = slice.end - slice.start, cycles = Math.round((ns * data.clock_mhz) / 1000);
  const title = `${slice.name}${slice.waits ? " waits" : ""}: ${micro(ns / 1000, 3)}, ${cycles} cycles`;
  tip.textContent = [title, slice.detail, slice.line && where(slice.file, slice.line)].filter(Boolean).join("\n");
  tip.style.left = Math.min(event.clientX + 12, innerWidth - 340) + "px";
  tip.style.top = event.clientY + 16 + "px";
}

function listen() {
  let grip = null;
  canvas.onwheel = (event) => {
    event.preventDefault();
    zoom(1.002 ** event.deltaY, timeOf(event.offsetX));
  };
  canvas.onpointerdown = (event) => {
    grip = { x: event.offsetX, time: timeOf(event.offsetX) };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => (grip ? view(from + grip.time - timeOf(event.offsetX), to - from) : showTip(event));
  canvas.onpointerup = (event) => {
    const slice = Math.abs(event.offsetX - grip?.x) < 3 && sliceAt(event);
    if (slice) chooseLine(slice.file, slice.line);
    grip = null;
  };
  canvas.onpointerleave = () => (byId("tip").hidden = true);
  byId("in").onclick = () => zoom(0.5);
  byId("out").onclick = () => zoom(2);
  byId("all").onclick = () => view(0, whole);
  byId("core").onchange = (event) => chooseCore(Number(event.target.value));
  byId("arrows").onchange = window.onresize = draw;
}

// Summary

function showSummary() {
  document.title = byId("headline").textContent = data.headline;
  byId("task").textContent = micro(data.task_us);
  byId("cycles").textContent = `${data.cycles.toLocaleString("en")} cycles, estimated`;
  byId("balance").textContent = data.balance.replace(" us", " µs");
  byId("bound").textContent = `Bound by ${data.explanation}. ${data.verdict}`;
  byId("omitted").textContent = data.omitted;
  for (const [name, us] of Object.entries({ ...data.pipe_us, ...data.memory_us })) {
    add(byId("pipes"), "span", name);
    addBar(byId("pipes"), us / data.task_us, name);
    add(byId("pipes"), "span", percent(us), "number");
    add(byId("pipes"), "span", micro(us), "number faint");
  }
  const longest = Math.max(...data.core_us);
  data.core_us.forEach((us, core) => {
    const bar = add(byId("cores"), "button");
    Object.assign(bar, { title: `core ${core}: ${micro(us)}`, disabled: !data.slices[core] });
    bar.style.height = (100 * us) / longest + "%";
    bar.onclick = () => chooseCore(core);
    if (data.slices[core]) add(byId("core"), "option", `Core ${core}${core === data.slowest ? ", last to end" : ""}`).value = core;
  });
  for (const { message, file, line } of data.advice) {
    const item = add(byId("advice"), "li", message + " ");
    if (line) Object.assign(add(item, "a", where(file, line)), { href: "#source", onclick: () => chooseLine(file, line) });
  }
}

showSummary();
showSource();
listen();
chooseCore(data.slowest);
if (data.lines.length) chooseLine(data.lines[0].file, data.lines[0].line);
