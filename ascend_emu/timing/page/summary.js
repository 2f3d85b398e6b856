// The figures above the timeline.

function showSummary(estimate, chooseCore, chooseLine) {
  document.title = `${estimate.headline}: ${estimate.signature}`;
  for (const id of ["headline", "signature", "confidence", "verdict", "balance"]) byId(id).textContent = estimate[id];
  byId("task").textContent = micro(estimate.task_us);
  byId("cycles").textContent = `${estimate.cycles.toLocaleString("en")} cycles`;
  byId("bound").textContent = `Bound by ${estimate.explanation}.`;
  const latest = Math.max(...estimate.core_end_us);
  estimate.core_end_us.forEach((us, core) => {
    const bar = Object.assign(add(byId("cores"), "button"), { title: `core ${core} ends at ${micro(us)}`, tabIndex: -1 });
    bar.style.height = percent(us / latest);
    bar.onclick = () => chooseCore(core);
    add(byId("core"), "option", `Core ${core}${core === estimate.last_core ? ", last to end" : ""}`).value = core;
  });
  for (const wait of estimate.notable_waits) {
    const item = add(byId("waits"), "li", `${wait.pipe} waits ${percent(wait.us / estimate.task_us)} of the time at `);
    addLink(item, keyOf(wait.file, wait.line), chooseLine);
    if (wait.set_line) item.append(" for "), addLink(item, keyOf(wait.set_file, wait.set_line), chooseLine);
  }
  for (const { message, file, line } of estimate.advice) {
    const item = add(byId("advice"), "li", `Try: ${message} `);
    if (line) addLink(item, keyOf(file, line), chooseLine);
  }
}

function showBusyTime(estimate, core, other) {
  const table = byId("pipes"), means = (each) => ({ ...each.pipe_us, ...each.memory_us });
  table.replaceChildren();
  const head = add(table, "tr", "", "faint");
  add(head, "td").colSpan = 2;
  add(head, "td", "", "extra");
  for (const title of ["mean of cores", `core ${core}`, ...(other ? ["other's mean"] : [])]) add(head, "td", title, "number");
  Object.entries(means(estimate)).forEach(([name, us], pipe) => {
    const row = add(table, "tr"), own = estimate.core_pipe_us[core][pipe];
    add(row, "td", name);
    addBar(add(row, "td"), us / estimate.task_us, name);
    add(row, "td", percent(us / estimate.task_us), "number extra");
    add(row, "td", micro(us), "number");
    add(row, "td", own === undefined ? "shared" : micro(own), own === undefined ? "number faint" : "number");
    if (other) add(row, "td", micro(means(other)[name]), "number");
  });
  byId("core").value = core;
  [...byId("cores").children].forEach((bar, k) => bar.classList.toggle("chosen", k === core));
}
