// Draws each figure's description (see description.py) as SVG, with hover, zoom and a legend that hides series.
// Text enters the page through textContent only.
(() => {
  "use strict";
  const INK = "#222", REACH = 7, SCALE = 1.6;
  const tip = Object.assign(document.createElement("div"), { className: "cosmoxr-hover", hidden: true });
  document.body.append(tip);

  function add(parent, name, attributes = {}, text = "") {
    const node = document.createElementNS("http://www.w3.org/2000/svg", name);
    for (const [key, value] of Object.entries(attributes)) node.setAttribute(key, value);
    node.textContent = text;
    return parent.appendChild(node);
  }

  const number = (value, digits) => String(+value.toPrecision(digits)).replace("-", "−");

  function scale(axis, length, upright) {
    const warp = axis.log ? Math.log : (v) => v, unwarp = axis.log ? Math.exp : (v) => v;
    const [low, high] = axis.limits.map(warp);
    const [start, end] = upright && !axis.names.length ? [high, low] : [low, high];
    const place = (value) => +(((warp(value) - start) / (end - start)) * length).toFixed(2);
    place.value = (at) => unwarp(start + (at / length) * (end - start));
    return place;
  }

  function ticks(axis, most) {
    const [low, high] = axis.limits, found = [];
    if (axis.names.length) return axis.names.map((name, i) => [i, name]).filter(([i]) => low < i && i < high);
    if (!axis.label) return [];
    if (axis.log && high > 8 * low) {
      for (let power = Math.floor(Math.log10(low)); 10 ** power <= high; power++)
        for (const m of high < 150 * low ? [1, 2, 5] : [1]) found.push(m * 10 ** power);
    } else {
      const least = (high - low) / Math.min(Math.max(most, 4), 8), unit = 10 ** Math.floor(Math.log10(least));
      const count = (step) => Math.floor(high / step) - Math.ceil(low / step) + 1;
      const steps = [1, 2, 4, 5, 10].map((m) => m * unit).filter((step) => count(step) >= 3);
      const step = steps.find((size) => size >= least) ?? steps.at(-1);
      for (let i = Math.ceil(low / step); i * step <= high; i++) found.push(i * step);
    }
    return found.filter((v) => low <= v && v <= high).map((v) => [v, number(v, 10)]);
  }

  function symbol(marker, x, y, r) {
    const d = 2 * r, w = 1.3 * r;
    if (marker === "circle") return `M${x - r} ${y}a${r} ${r} 0 1 0 ${d} 0a${r} ${r} 0 1 0 ${-d} 0`;
    if (marker === "square") return `M${x - r} ${y - r}h${d}v${d}h${-d}z`;
    if (marker === "diamond") return `M${x - w} ${y}l${w} ${w}l${w} ${-w}l${-w} ${-w}z`;
    if (marker === "triangle") return `M${x - r} ${y + r}h${d}l${-r} ${-d}z`;
    return `M${x - r} ${y - r}l${d} ${d}m0 ${-d}l${-d} ${d}`;
  }

  const known = (mark, i) => mark.x[i] !== null && mark.y[i] !== null;

  function drawMark(parent, mark, X, Y, width, height) {
    const { colour, dash, marker, hollow } = mark.style, each = (part) => mark.x.map(part).join("");
    const stroke = (size) => ({
      stroke: colour, "stroke-width": size, "stroke-dasharray": dash.map((d) => d * size).join(" ") || "none",
    });
    const inside = { fill: colour, "fill-opacity": hollow ? 0 : mark.opacity, "fill-rule": "evenodd" };
    const group = add(parent, "g", { class: "mark" });
    group.mark = mark;
    if (mark.kind.endsWith("span")) {
      const [a, b] = mark.kind === "x_span" ? mark.x.map(X) : mark.y.map(Y);
      const d = mark.kind === "x_span" ? [`M${a} 0V${height}`, `H${b}V0z`] : [`M0 ${a}H${width}`, `V${b}H0z`];
      add(group, "path", a === b ? { d: d[0], ...stroke(mark.size) } : { d: d.join(""), ...inside });
    } else if (mark.kind === "points") {
      const bar = (ends, i, path) => (ends && ends[0][i] !== null && ends[1][i] !== null ? path(ends[0][i], ends[1][i]) : "");
      const bars = each((x, i) => !known(mark, i) ? "" :
        bar(mark.x_bars, i, (a, b) => `M${X(a)} ${Y(mark.y[i])}H${X(b)}`) + bar(mark.y_bars, i, (a, b) => `M${X(x)} ${Y(a)}V${Y(b)}`));
      group.setAttribute("opacity", mark.opacity);
      add(group, "path", { d: bars, ...stroke(mark.size / 4) });
      const d = each((x, i) => (known(mark, i) ? symbol(marker, X(x), Y(mark.y[i]), mark.size / 2) : ""));
      const outline = hollow || marker === "cross" ? 1 : 0;
      add(group, "path", { d, fill: hollow ? "white" : colour, stroke: colour, "stroke-width": outline });
    } else {
      const d = each((x, i) => (known(mark, i) ? `${i && known(mark, i - 1) ? "L" : "M"}${X(x)} ${Y(mark.y[i])}` : ""));
      add(group, "path", { d, ...stroke(mark.size), ...(mark.kind === "area" ? inside : { fill: "none", opacity: mark.opacity }) });
    }
  }

  function drawLabel(parent, axis, attributes) {
    const text = add(parent, "text", { class: "label", "text-anchor": "middle", ...attributes });
    const subscripts = (axis.tex ?? "").replaceAll("\\_", "").includes("_");
    const parts = subscripts ? axis.label.split(/(?:_|(?<=\b[wHq])(?=[0a]\b))([A-Za-z0-9]+)/) : [axis.label];
    parts.forEach((part, i) => add(text, "tspan", i % 2 ? { "baseline-shift": "-20%", "font-size": "75%" } : {}, part));
  }

  function drawAxes(group, panel, x, y, X, Y) {
    const [, , width, height] = panel.box, middle = { "text-anchor": "middle" }, end = { "text-anchor": "end" };
    let d = `M0 0H${width}V${height}H0z`;
    let free = -Infinity;
    for (const [value, text] of ticks(x, width / (panel.slanted ? 24 : 42))) {
      d += `M${X(value)} 0v3M${X(value)} ${height}v-3`;
      const half = panel.slanted ? 0 : 2.7 * text.length + 1;
      if (X(value) - half < free) continue;
      free = X(value) + half;
      const at = `translate(${X(value)} ${height + (panel.slanted ? 8 : 11)})`;
      if (panel.x_shown) add(group, "text", panel.slanted ? { transform: `${at} rotate(-45)`, ...end } : { transform: at, ...middle }, text);
    }
    for (const [value, text] of ticks(y, height / 22)) {
      if (!y.names.length) d += `M0 ${Y(value)}h3M${width} ${Y(value)}h-3`;
      if (panel.y_shown) add(group, "text", { x: -4, y: Y(value) + 3, ...end }, text);
    }
    add(group, "path", { d, fill: "none", stroke: INK, "stroke-width": 0.6, "pointer-events": "none" });
    if (panel.x_shown) drawLabel(group, x, { x: width / 2, y: height + (panel.slanted ? 43 : 26) });
    if (panel.y_shown) drawLabel(group, y, { transform: `translate(-39 ${height / 2}) rotate(-90)` });
    add(group, "text", { x: width / 2, y: -5, ...middle }, panel.title);
  }

  function show(holder) {
    const figure = JSON.parse(holder.querySelector("script").textContent), hidden = new Set();
    const [width, height] = figure.size, home = figure.axes.map((axis) => axis.limits);
    const keys = Object.assign(document.createElement("div"), { className: "keys" });
    holder.append(keys);
    const svg = add(holder, "svg", { viewBox: `0 0 ${width} ${height}`, width: SCALE * width, role: "img" });
    svg.setAttribute("aria-label", holder.querySelector("figcaption").textContent);
    holder.append(holder.querySelector("footer"));
    const visible = (panel) => panel.marks.filter((mark) => !hidden.has(mark.style.label));
    let drag = null;

    function draw() {
      svg.replaceChildren();
      for (const panel of figure.panels) {
        const [left, top, across, down] = panel.box, x = figure.axes[panel.x], y = figure.axes[panel.y];
        const group = add(svg, "g", { class: "panel", transform: `translate(${left} ${top})` });
        const clipped = add(group, "svg", { width: across, height: down });
        [panel.X, panel.Y] = [scale(x, across, false), scale(y, down, true)];
        for (const mark of visible(panel)) drawMark(clipped, mark, panel.X, panel.Y, across, down);
        drawAxes(group, panel, x, y, panel.X, panel.Y);
      }
    }

    function locate(event, held) {
      const at = new DOMPoint(event.clientX, event.clientY).matrixTransform(svg.getScreenCTM().inverse());
      const panel = held ?? figure.panels.find(({ box: [l, t, w, h] }) => l <= at.x && at.x <= l + w && t <= at.y && at.y <= t + h);
      const within = (value, most) => Math.min(Math.max(value, 0), most);
      return panel && { panel, x: within(at.x - panel.box[0], panel.box[2]), y: within(at.y - panel.box[1], panel.box[3]) };
    }

    function nearest({ panel, x, y }, kind) {
      let best = null, least = REACH;
      for (const mark of visible(panel).filter((m) => m.kind === kind))
        mark.x.forEach((value, i) => {
          const distance = known(mark, i) ? Math.hypot(panel.X(value) - x, panel.Y(mark.y[i]) - y) : Infinity;
          if (distance < least) [best, least] = [{ mark, i, x: value, y: mark.y[i] }, distance];
        });
      return best;
    }

    function describe(at, target) {
      const { panel } = at, under = { mark: target.parentNode.mark, x: panel.X.value(at.x), y: panel.Y.value(at.y) };
      const { mark, i, x, y } = nearest(at, "points") ?? nearest(at, "line") ?? under;
      const reading = (axis, value, bars) => {
        if (axis.names.length) return axis.names[Math.round(value)];
        const range = bars && bars[0][i] !== null && bars[1][i] !== null ? ` (${number(bars[0][i], 5)} to ${number(bars[1][i], 5)})` : "";
        return axis.label && `${axis.label}: ${number(value, 5)}${range}`;
      };
      const readings = [reading(figure.axes[panel.x], x, mark?.x_bars), reading(figure.axes[panel.y], y, mark?.y_bars)];
      return [mark?.hover[i], mark?.style.label, ...readings].filter(Boolean).join("\n");
    }

    svg.addEventListener("mousedown", (event) => {
      const start = locate(event);
      drag = start && { ...start, box: add(svg, "path", { fill: INK, "fill-opacity": 0.12 }) };
    });
    svg.addEventListener("mousemove", (event) => {
      const at = locate(event, drag?.panel);
      tip.hidden = !at || Boolean(drag);
      if (drag) {
        const [left, top] = drag.panel.box;
        drag.box.setAttribute("d", `M${left + drag.x} ${top + drag.y}H${left + at.x}V${top + at.y}H${left + drag.x}z`);
      } else if (at) {
        tip.textContent = describe(at, event.target);
        tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
        tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight)}px`;
      }
    });
    svg.addEventListener("mouseleave", () => { tip.hidden = true; });
    addEventListener("mouseup", (event) => {
      if (!drag) return;
      const start = drag, { panel, x, y } = locate(event, drag.panel);
      drag = null;
      start.box.remove();
      const moves = [[panel.x, panel.X, start.x, x], [panel.y, panel.Y, start.y, y]].filter(([, , a, b]) => Math.abs(a - b) > 3);
      for (const [axis, place, a, b] of moves) {
        const [low, high] = [place.value(a), place.value(b)].sort((p, q) => p - q);
        if (high - low > 1e-9 * Math.abs(high)) figure.axes[axis].limits = [low, high];
      }
      if (moves.length) draw();
    });
    svg.addEventListener("dblclick", () => {
      figure.axes.forEach((axis, i) => { axis.limits = home[i]; });
      draw();
    });

    for (const { kind, style, opacity } of figure.legend) {
      const button = keys.appendChild(document.createElement("button")), same = (value) => value;
      const outline = { points: [[12], [6], 8], line: [[0, 24], [6, 6], 2] }[kind];
      const [x, y, size] = outline ?? [[1, 23, 23, 1, 1], [1, 1, 11, 11, 1], 1.5];
      const key = { kind: outline ? kind : "area", x, y, size, style, opacity: outline ? 1 : opacity };
      drawMark(add(button, "svg", { width: 24, height: 12 }), key, same, same);
      button.append(style.label);
      button.addEventListener("click", () => {
        if (!hidden.delete(style.label)) hidden.add(style.label);
        button.setAttribute("aria-pressed", !hidden.has(style.label));
        draw();
      });
    }
    draw();
  }

  document.querySelectorAll("figure.cosmoxr").forEach(show);
})();
