// What the reader has chosen. The address holds it, so that it survives a reload and can be sent.

const estimateIn = (page) => JSON.parse(page.getElementById("estimate")?.textContent ?? "{}");
const estimate = estimateIn(document), view = { from: 0, to: 1000 * estimate.task_us };
const own = new Timeline(byId("timeline"), byId("omitted"), estimate, view);
const source = new Source(byId("source"), estimate, chooseLine);
let other = null, core = estimate.last_core, saving = 0;
const whole = () => 1000 * Math.max(estimate.task_us, other?.estimate.task_us ?? 0);
const span = () => view.to - view.from;

function refresh() {
  for (const each of [own, other]) each?.draw(source.line, byId("arrows").checked);
  byId("range").textContent = `${micro(view.from / 1000, 3)} to ${micro(view.to / 1000, 3)}`;
  clearTimeout(saving); // browsers limit how often the address may change
  saving = setTimeout(save, 100);
}

function save() {
  const [from, to, flags] = [view.from.toFixed(1), view.to.toFixed(1), Number(byId("arrows").checked)];
  const state = { core, from, to, flags, line: source.line ?? "", picked: own.picked?.index ?? "" };
  history.replaceState(other?.estimate ?? null, "", "#" + new URLSearchParams(state));
}

function restore() {
  const state = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  byId("arrows").checked = state.flags !== "0";
  chooseCore(estimate.core_us[parseInt(state.core)] ? parseInt(state.core) : estimate.last_core);
  pick(own, own.slices[parseInt(state.picked)]);
  source.show(source.rows.has(state.line) ? state.line : source.hottest);
  look(Number(state.from) || 0, state.to - state.from || whole());
}

function look(start, length) {
  length = Math.min(whole(), Math.max(5, length));
  view.from = Math.max(0, Math.min(start, whole() - length));
  view.to = view.from + length;
  refresh();
}

function zoom(factor, around = (view.from + view.to) / 2) {
  look(around - (around - view.from) * factor, span() * factor);
}

// Moves, and zooms in, only as far as it takes to see the slice.
function reveal(slice) {
  const length = slice.end - slice.start, wanted = length ? Math.min(span(), 100 * length) : span();
  const isSeen = slice.end >= view.from && slice.start <= view.to && wanted === span();
  isSeen ? refresh() : look(slice.start - Math.max(wanted / 10, (wanted - length) / 2), wanted);
}

function nearest(slices, time) {
  const distance = (each) => Math.max(each.start - time, time - each.end, 0);
  return slices.reduce((best, each) => (distance(each) < distance(best) ? each : best), slices[0]);
}

function chooseCore(number) {
  own.showCore((core = number));
  showBusyTime(estimate, core, other?.estimate);
  pick(own, null);
}

function chooseLine(line) {
  const marked = own.slices.filter((each) => each.lines.includes(line)), long = marked.filter((each) => each.end > each.start);
  const slice = nearest(long.length ? long : marked, (view.from + view.to) / 2);
  pick(own, slice);
  source.show(line);
  if (slice) reveal(slice);
  else if (line && own.slices.length) byId("picked").textContent = `${where(line)} issues nothing that is drawn for this core.`;
  refresh();
}

function pick(timeline, slice) {
  const text = byId("picked");
  for (const each of [own, other]) if (each) each.picked = each === timeline ? slice : null;
  text.textContent = slice ? describe(slice, timeline.estimate).join("; ") : "";
  if (slice?.lines.length) text.append(`, at ${where(slice.lines[0])}`);
  if (slice?.lines.length && timeline === own) source.show(slice.lines[0]);
  if (slice?.ended_by) text.append(". It is ended by "), addLink(text, slice.ended_by, () => followWait(timeline));
  refresh();
}

function goTo(timeline, slice) {
  if (slice) pick(timeline, slice), reveal(slice);
}

function followWait(timeline) {
  const { cause, ended_by: line } = timeline.picked ?? {};
  if (cause >= 0) goTo(timeline, timeline.slices[cause]);
  else if (line && timeline === own) chooseLine(line); // another core ran that line last
}

function stepAlong(timeline, way) {
  const { picked, slices } = timeline, lasts = (each) => each.end > each.start && each.pipe === (picked?.pipe ?? each.pipe);
  if (!picked) return goTo(timeline, nearest(slices.filter(lasts), view.from));
  goTo(timeline, way > 0 ? slices.slice(picked.index + 1).find(lasts) : slices.slice(0, picked.index).findLast(lasts));
}

function stepAcross(timeline, way) {
  const { picked, slices } = timeline;
  if (!picked) return stepAlong(timeline, way);
  const beyond = slices.filter((each) => each.end > each.start && (LANES[each.pipe] - LANES[picked.pipe]) * way > 0);
  const lane = way * Math.min(...new Set(beyond.map((each) => way * LANES[each.pipe])));
  goTo(timeline, nearest(beyond.filter((each) => LANES[each.pipe] === lane), (picked.start + picked.end) / 2));
}

function showTip(timeline, event) {
  const slice = timeline.sliceAt(event), tip = byId("tip");
  tip.hidden = !slice;
  if (!slice) return;
  tip.textContent = [...describe(slice, timeline.estimate), ...slice.lines.slice(0, 1).map(where)].join("\n");
  tip.style.left = Math.max(0, Math.min(event.clientX + 12, innerWidth - 340)) + "px";
  tip.style.top = event.clientY + 16 + "px";
}

function listenTo(timeline) {
  const { canvas } = timeline, timeOf = (event) => timeline.timeOf(event.offsetX);
  let grip = null;
  canvas.onwheel = (event) => (zoom(1.002 ** event.deltaY, timeOf(event)), false);
  canvas.onpointerdown = (event) => {
    grip = { x: event.offsetX, time: timeOf(event) };
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => (grip ? look(view.from + grip.time - timeOf(event), span()) : showTip(timeline, event));
  canvas.onpointerup = (event) => {
    if (Math.abs(event.offsetX - grip?.x) < 3) pick(timeline, timeline.sliceAt(event));
    grip = null;
  };
  canvas.onpointerleave = canvas.onpointercancel = () => ((grip = null), (byId("tip").hidden = true));
  canvas.onkeydown = (event) => {
    const along = (way) => () => (event.shiftKey ? look(view.from + (way * span()) / 4, span()) : stepAlong(timeline, way));
    const closer = () => zoom(0.5, timeline.picked ? timeline.picked.start : undefined);
    const action = {
      ArrowLeft: along(-1), ArrowRight: along(1),
      ArrowUp: () => stepAcross(timeline, -1), ArrowDown: () => stepAcross(timeline, 1),
      "+": closer, "=": closer, "-": () => zoom(2), Home: () => look(0, whole()), Enter: () => followWait(timeline),
    }[event.key];
    return !action || event.ctrlKey || event.metaKey || event.altKey || (action(), false);
  };
}

function compareWith(second) {
  other = second && new Timeline(byId("other-timeline"), byId("other-omitted"), second, view);
  byId("comparison").hidden = !other;
  showBusyTime(estimate, core, second);
  if (!other) return;
  const time = `${micro(second.task_us)}, ${(second.task_us / estimate.task_us).toFixed(2)} times as long`;
  byId("other-headline").textContent = `${second.headline}; ${second.signature}: ${time}. Core ${second.last_core}, last to end.`;
  other.showCore(second.last_core);
  listenTo(other);
}

function openOther(second) {
  compareWith(second);
  look(0, whole());
}

byId("other-page").onchange = async ({ target }) => {
  const [file] = target.files, second = estimateIn(new DOMParser().parseFromString(await file.text(), "text/html"));
  target.value = "";
  if (second.version === estimate.version) openOther(second);
  else byId("picked").textContent = `${file.name} holds no estimate that this page can read. Choose a profile.html.`;
};
byId("compare").onclick = () => byId("other-page").click();
byId("close").onclick = () => openOther(null);
byId("in").onclick = () => zoom(0.5);
byId("out").onclick = () => zoom(2);
byId("all").onclick = () => look(0, whole());
byId("core").onchange = (event) => chooseCore(Number(event.target.value));
byId("arrows").onchange = window.onresize = matchMedia("(prefers-color-scheme: dark)").onchange = refresh;
window.onhashchange = restore;

showSummary(estimate, chooseCore, chooseLine);
listenTo(own);
compareWith(history.state);
restore();
