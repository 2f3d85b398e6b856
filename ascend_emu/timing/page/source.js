// The annotated source.

class Source {
  constructor(box, estimate, choose) {
    const costs = Map.groupBy(estimate.lines, (each) => keyOf(each.file, each.line));
    const total = (key) => (costs.get(key) ?? []).reduce((sum, each) => sum + each.us, 0);
    [this.hottest] = [...costs.keys()].sort((a, b) => total(b) - total(a));
    Object.assign(this, { box, rows: new Map() });
    for (const { file, lines } of estimate.sources) {
      const head = add(add(box.firstChild, "tr"), "th", `${where(file)}, with the mean time over the cores`);
      Object.assign(head, { colSpan: 5, title: file });
      lines.forEach(([number, text], k) => {
        const row = add(box.firstChild, "tr", "", k && lines[k - 1][0] !== number - 1 ? "gap" : "");
        const key = keyOf(file, number), pipes = [...new Set(costs.get(key)?.map((each) => each.pipe))];
        add(row, "td", pipes.length ? micro(total(key)) : "", "number");
        add(row, "td", pipes.join("+"), "faint extra");
        addBar(add(row, "td", "", "extra"), total(key) && total(key) / total(this.hottest), pipes[0]);
        add(row, "td", number, "number faint");
        add(row, "td", text, "code");
        row.onclick = () => choose(key);
        this.rows.set(key, row);
      });
    }
    const issuing = new Set([...costs.keys(), ...estimate.labels.flatMap((each) => each.lines)]);
    box.onkeydown = (event) => {
      const way = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (!way) return true;
      const keys = [...this.rows.keys()].filter((key) => key === this.line || issuing.has(key));
      choose(keys[keys.indexOf(this.line) + way] ?? this.line);
      return false;
    };
  }

  show(line) {
    const { box } = this, row = this.rows.get(line);
    this.rows.get(this.line)?.classList.remove("chosen");
    this.line = line;
    if (!row) return;
    row.classList.add("chosen");
    const top = row.offsetTop - box.scrollTop;
    if (top < 30 || top > box.clientHeight - 30) box.scrollTop = row.offsetTop - box.clientHeight / 2;
  }
}
