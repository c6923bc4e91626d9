// Fills the page. Every name is a stranger's, and only ever becomes text.
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const percent = (part, whole) => `${(100 * part / whole).toFixed(2)}%`;

function element(tag, ...children) {
  const made = document.createElement(tag);
  made.append(...children);
  return made;
}

function fillTable(table, columns, rows) {
  const row = (tag, cells) => element("tr", ...cells.map((cell) => element(tag, cell)));
  table.replaceChildren(element("thead", row("th", columns)),
                        element("tbody", ...rows.map((cells) => row("td", cells))));
}

function timeline(samples, start, end, peak) {
  const svg = (tag, attributes) => {
    const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
    for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
    return made;
  };
  const bars = data.intervals.map(([time, seconds], index) =>
    `M${time - start} 1v${-samples[index] / seconds / peak}h${seconds}V1z`);
  const chart = svg("svg", {
    viewBox: `0 0 ${end - start} 1`, preserveAspectRatio: "none", role: "img", "aria-label": "Samples over time",
  });
  chart.append(svg("path", { d: bars.join("") }));
  return chart;
}

function showTimelines(event) {
  if (data.intervals.length === 0) {
    byId("timelines").replaceChildren("This selection does not say when its samples were taken.");
    return;
  }
  const lines = data.timelines.filter((line) => line.of[1] === event);
  const start = data.intervals[0][0];
  const end = data.intervals.at(-1)[0] + data.intervals.at(-1)[1];
  const peak = Math.max(1, ...lines.map((line) =>
    line.samples.reduce((most, samples, index) => Math.max(most, samples / data.intervals[index][1]), 0)));
  const clock = (time) => new Date(1000 * time).toLocaleString();
  const axis = element("div", ...[clock(start), `Full height is ${Math.round(peak)} samples a second, without idle time`,
                                  clock(end)].map((text) => element("span", text)));
  axis.className = "hint";
  byId("timelines").replaceChildren(
    ...lines.flatMap((line) => [element("span", line.of[0]), timeline(line.samples, start, end, peak)]), axis);
}

function showSymbols() {
  const MOST_ROWS = 200;
  const { zoom } = flame;
  const rows = symbolsBelow(zoom).filter((row) => byId("search").value === "" || flame.isMatch(row.label));
  byId("shown").textContent =
    `${Math.min(rows.length, MOST_ROWS)} of ${rows.length} functions in ${zoom.label.name}. Search and zoom narrow them down.`;
  fillTable(byId("symbols"), ["samples", "percent", "with callees", "image", "symbol"],
            rows.slice(0, MOST_ROWS).map(({ label, self, total }) =>
              [self, percent(self, zoom.total), percent(total, zoom.total), label.image, label.name]));

  let matched = 0;
  walk(zoom, (node) => {
    if (flame.isMatch(node.label)) matched += node.total;
    return !flame.isMatch(node.label);
  });
  byId("matches").value = byId("search").value && `${matched} samples match (${percent(matched, zoom.total)})`;
}

const flame = new FlameGraph(byId("flame"), {
  onZoom: showSymbols,
  onPoint({ label, total }) {
    const place = label.image === undefined ? "" : ` in ${label.image}`;
    byId("detail").value = `${label.name}${place}: ${total} samples, ${percent(total, flame.root.total)}`;
  },
});

function showEvent() {
  showTimelines(byId("event").value);
  flame.show(buildTree(data, byId("event").value));
}

byId("search").addEventListener("input", () => {
  const wanted = byId("search").value.toLowerCase();
  flame.isMatch = (label) => wanted !== "" && (label.folded ??= label.name.toLowerCase()).includes(wanted);
  flame.draw();
  showSymbols();
});
byId("reset").addEventListener("click", () => flame.zoomTo(flame.root));
byId("event").addEventListener("change", showEvent);
addEventListener("keydown", (event) => {
  if (event.key !== "/" || event.target === byId("search")) return;
  event.preventDefault();
  byId("search").focus();
});

byId("notes").append(...data.notes.map((note) => element("li", note)));
byId("event").append(...data.events.map((name) => new Option(name, name)));
fillTable(byId("domains"), data.columns, data.rows);
showEvent();
