// Draws one core of one estimate. Times are in nanoseconds.

const LANES = [0, 2, 1, 3]; // each pipe's row, so that data flows downwards
const GUTTER = 56, AXIS = 24, LANE = 40, BAR = 22, MOST_ARROWS = 400;
const colour = (name) => getComputedStyle(document.body).getPropertyValue("--" + name);
const yOf = (pipe) => AXIS + (LANES[pipe] + 0.5) * LANE;

class Timeline {
  // `view` is shared, so that two timelines keep one scale.
  constructor(canvas, note, estimate, view) {
    Object.assign(this, { canvas, note, estimate, view, pen: canvas.getContext("2d"), slices: [], picked: null });
  }

  showCore(core) {
    const { slices, loads, labels } = this.estimate;
    this.slices = (slices[core] ?? []).map(([pipe, start, end, label, cause], index) => (
      { ...labels[label], pipe, start, end, cause, index }
    ));
    this.loads = loads[core];
    this.picked = null;
  }

  get scale() {
    return (this.canvas.clientWidth - GUTTER) / (this.view.to - this.view.from);
  }

  xOf(time) {
    return GUTTER + (time - this.view.from) * this.scale;
  }

  timeOf(x) {
    return this.view.from + (x - GUTTER) / this.scale;
  }

  sliceAt({ offsetX: x, offsetY: y }) {
    const [early, late] = [this.timeOf(x - 1), this.timeOf(x + 1)];
    const near = (each) => x > GUTTER && each.start <= late && early <= each.end && each.end > each.start;
    const hits = this.slices.filter((each) => Math.abs(yOf(each.pipe) - y) <= BAR / 2 && near(each));
    return hits.find((each) => !each.waits) ?? hits[0];
  }

  draw(line, withArrows) {
    const { canvas, pen, view } = this, { clientWidth: width, clientHeight: height } = canvas;
    [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
    pen.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(pen, { font: "12px system-ui, sans-serif", textBaseline: "middle" });
    const visible = this.slices.filter((each) => each.end >= view.from && each.start <= view.to);
    this.drawAxis(width, height);
    const coarse = this.loads && this.drawLoads();
    this.drawSlices(visible, width, line);
    this.note.textContent = [coarse, withArrows && this.drawArrows(visible)].filter(Boolean).join(" ");
    pen.fillStyle = colour("well");
    pen.fillRect(0, 0, GUTTER, height);
    pen.fillStyle = colour("ink");
    PIPES.forEach((name, pipe) => pen.fillText(name, 8, yOf(pipe)));
  }

  drawAxis(width, height) {
    const { pen, view } = this, rough = ((view.to - view.from) * 110) / width, power = 10 ** Math.floor(Math.log10(rough));
    const step = power * [1, 2, 5, 10].find((each) => each * power >= rough);
    const digits = Math.max(0, 3 - Math.floor(Math.log10(step)));
    for (let time = Math.ceil(view.from / step) * step; time <= view.to; time += step) {
      pen.fillStyle = colour("rule");
      pen.fillRect(this.xOf(time), 4, 1, height);
      pen.fillStyle = colour("faint");
      pen.fillText(micro(time / 1000, digits), this.xOf(time) + 4, AXIS / 2);
    }
  }

  // Where the page holds no instructions, a bar's height is the share of the time for which its pipe is busy.
  drawLoads() {
    const { pen } = this, ends = PIPES.map((_, pipe) => this.slices.findLast((each) => each.pipe === pipe)?.end ?? 0);
    pen.globalAlpha = 0.6;
    this.loads.forEach((shares, pipe) => {
      const span = (1000 * this.estimate.task_us) / shares.length;
      pen.fillStyle = colour(PIPES[pipe]);
      shares.forEach((share, k) => {
        const left = this.xOf(Math.max(k * span, ends[pipe])), height = (BAR * share) / 100;
        pen.fillRect(left, yOf(pipe) + BAR / 2 - height, Math.max(0, this.xOf((k + 1) * span) - left), height);
      });
    });
    pen.globalAlpha = 1;
    const when = this.slices.length ? `After ${micro(Math.max(...ends) / 1000)}` : "For this core";
    return `${when}, the page holds only how busy each pipe is. ${this.estimate.omitted}`;
  }

  drawSlices(visible, width, line) {
    const { pen, scale, view } = this, fills = PIPES.map(colour), painted = new Map();
    const [ink, paper, idle] = ["ink", "paper", "idle"].map(colour), xOf = (time) => GUTTER + (time - view.from) * scale;
    for (const slice of visible) {
      const left = Math.max(GUTTER, xOf(slice.start)), right = Math.min(width, xOf(slice.end)), y = yOf(slice.pipe);
      const marked = slice.lines.includes(line), layer = slice.pipe + 4 * slice.waits + 8 * marked;
      if ((slice.end === slice.start && !marked) || right < painted.get(layer)) continue;
      painted.set(layer, right + 0.5);
      const height = slice.waits ? 3 : BAR, length = right - left > 3 ? right - left - 1 : Math.max(0.7, right - left);
      pen.fillStyle = slice.waits ? idle : fills[slice.pipe];
      pen.fillRect(left, y - height / 2, length, height);
      pen.fillStyle = ink;
      if (marked) pen.fillRect(left, y + BAR / 2 + 1, Math.max(2, length), 3);
      pen.fillStyle = paper;
      if (!slice.waits && length > 20 && pen.measureText(slice.name).width < length - 8) {
        pen.fillText(slice.name, left + 4, y);
      }
    }
    if (visible.includes(this.picked)) {
      const left = Math.max(0, xOf(this.picked.start)), right = Math.min(width + 4, xOf(this.picked.end));
      Object.assign(pen, { strokeStyle: ink, lineWidth: 2 });
      pen.strokeRect(left - 1, yOf(this.picked.pipe) - BAR / 2 - 1, right - left + 2, BAR + 2);
    }
  }

  drawArrows(visible) {
    const { pen, slices } = this, stood = (each) => (slices[each.cause].end >= each.end ? each.end - each.start : 0);
    const waits = visible.filter((each) => each.cause >= 0 && slices[each.cause].pipe !== each.pipe);
    Object.assign(pen, { strokeStyle: colour("ink"), fillStyle: colour("ink"), lineWidth: 1 });
    const most = waits.length > MOST_ARROWS ? MOST_ARROWS / 10 : MOST_ARROWS; // a crowd of them would hide the bars
    for (const wait of waits.sort((a, b) => stood(b) - stood(a)).slice(0, most)) {
      const set = slices[wait.cause], way = Math.sign(yOf(wait.pipe) - yOf(set.pipe));
      const x = this.xOf(wait.end), y = yOf(wait.pipe) - (way * BAR) / 2;
      pen.globalAlpha = stood(wait) ? 0.85 : 0.15;
      pen.beginPath();
      pen.moveTo(this.xOf(set.end), yOf(set.pipe) + (way * BAR) / 2);
      pen.lineTo(x, y - 5 * way);
      pen.stroke();
      pen.fill(new Path2D(`M${x} ${y} l-3 ${-6 * way} h6 z`));
    }
    pen.globalAlpha = 1;
    const count = waits.length.toLocaleString("en");
    return waits.length > most && `Of ${count} flags in view, the ${most} longest waits have arrows. Zoom in for all.`;
  }
}
