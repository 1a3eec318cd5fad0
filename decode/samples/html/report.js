// Draws the timeline from the JSON that plots.c writes. Its strings go only into text nodes.
const data = JSON.parse(document.getElementById('data').textContent);
const timeline = document.getElementById('timeline');

const COLORS = [
  '#2f6fde',
  '#e8801a',
  '#1f9e6e',
  '#c23f8f',
  '#8a5cd6',
  '#17a2b8',
  '#a68a00',
  '#3f5f9e',
];
const NEUTRAL = '#7a8699'; // for a whole XCC among plots of SEs
const INITIAL_PLOT_COUNT = 24; // the others are drawn when they scroll into view
const GAP_FACTOR = 4; // times the median step
const MIN_COVERAGE = 0.2; // below this, the default axis counts samples

const groupName = data.by === 'instance' ? 'instance' : 'SE';
const isBinned = data.xccs.some((xcc) => xcc.samples.some((count) => count > 1));
const hasIncreasingTimes = data.xccs.every(({ times }) =>
  times.every((time, i) => !i || time > times[i - 1]),
);
const state = {
  xcc: null,
  isTimeAxis: hasIncreasingTimes,
  showsPeaks: false,
  window: null,
  hidden: new Set(),
};

function createElement(tag, className, ...children) {
  const node = document.createElement(tag);
  node.className = className;
  node.append(...children);
  return node;
}

const createUnits = (factors, symbols) =>
  factors.map((factor, i) => ({ factor, symbol: symbols[i] }));
const COUNT_UNITS = createUnits([1e12, 1e9, 1e6, 1e3, 1], [' T', ' G', ' M', ' k', '']);
const TIME_UNITS = createUnits([1, 1e-3, 1e-6, 1e-9], [' s', ' ms', ' µs', ' ns']);

// Returns the largest unit that is at most `magnitude`, or the smallest unit.
const findUnit = (units, magnitude) =>
  units.find(({ factor }) => magnitude >= factor) ?? units.at(-1);

function formatBrief(number) {
  const { factor, symbol } = findUnit(COUNT_UNITS, Math.abs(number));
  return `${+(number / factor).toPrecision(4)}${symbol}`;
}

const formatExact = (number) => number.toLocaleString('en', { maximumSignificantDigits: 16 });

// The precision depends on the visible range, so that labels stay distinct at any zoom.
function formatTime(x, [from, to] = state.window ?? extent) {
  const isInSeconds = state.isTimeAxis && data.hz;
  const ticksPerUnit = isInSeconds ? data.hz : 1;
  const { factor, symbol } = findUnit(
    isInSeconds ? TIME_UNITS : COUNT_UNITS,
    to / ticksPerUnit / 2,
  );
  const digits = Math.ceil(3 - Math.log10((to - from) / ticksPerUnit / factor));
  return x
    ? `${+(x / ticksPerUnit / factor).toFixed(Math.min(Math.max(digits, 0), 12))}${symbol}`
    : '0';
}

// Computes the x values of an XCC, and the indices of the points that precede a gap.
function layOut(xcc) {
  let count = 0;
  const positions = xcc.positions ?? xcc.samples.map((samples) => (count += samples) - samples);
  xcc.xs = state.isTimeAxis ? xcc.times : positions;
  const steps = xcc.xs.slice(1).map((x, i) => (x - xcc.xs[i]) / xcc.samples[i]);
  xcc.step = state.isTimeAxis
    ? ([...steps].sort((a, b) => a - b)[(steps.length - 1) >> 1] ?? 1)
    : 1;
  const maxStep = state.isTimeAxis ? GAP_FACTOR * xcc.step : 1;
  xcc.gaps = new Set(steps.flatMap((step, i) => (step > maxStep ? [i] : [])));
  xcc.end = (i) =>
    xcc.gaps.has(i) || i === steps.length ? xcc.xs[i] + xcc.samples[i] * xcc.step : xcc.xs[i + 1];
}

function setAxis(isTimeAxis) {
  Object.assign(state, { isTimeAxis, window: null });
  data.xccs.forEach(layOut);
  extent[1] = Math.max(...data.xccs.map((xcc) => xcc.end(xcc.xs.length - 1)));
}

// Returns the largest fraction of the time axis that the samples of one XCC cover.
const getCoverage = () =>
  Math.max(...data.xccs.map((xcc) => xcc.samples.reduce((a, b) => a + b) * xcc.step)) / extent[1];

// Returns the index of the point that covers x; -1 in a gap and outside the run.
function findPoint(xcc, x) {
  let [low, high] = [-1, xcc.xs.length];
  while (high - low > 1) {
    const middle = (low + high) >> 1;
    [low, high] = xcc.xs[middle] <= x ? [middle, high] : [low, middle];
  }
  return low >= 0 && x < xcc.end(low) ? low : -1;
}

const formatSuffix = (suffix) =>
  suffix
    .replace(/^\[(\d+)\]/, 'instance $1')
    .replace(/\.(se|sa|wgp)(\d+)/g, (_, unit, number) => ` ${unit.toUpperCase()} ${number}`)
    .trim();

function formatXcc({ agent, xcc }) {
  const parts = [agent && `Agent ${agent}`, xcc !== null && `XCC ${xcc}`];
  return parts.filter(Boolean).join(' ') || 'Device';
}

function getLines(plot) {
  const subtotals = state.xcc ? plot.columns.filter((column) => column.part) : [];
  const columns = subtotals.length ? subtotals : plot.columns.filter((column) => !column.part);
  return (state.xcc ? [state.xcc] : data.xccs)
    .flatMap((xcc) =>
      columns.map((column) => {
        const { peaks, means = peaks, saturated } = xcc.series[column.index];
        const unitName = columns.length > 1 ? formatSuffix(column.suffix) : '';
        const name = state.xcc && unitName ? unitName : `${formatXcc(xcc)} ${unitName}`.trim();
        const boundSymbol = column.marks.includes('uncertain') ? '≈' : '≥';
        return { name, xcc, means, peaks, boundSymbol, saturated: new Set(saturated) };
      }),
    )
    .map((line, i, all) => ({
      ...line,
      color: all.length === 1 && data.xccs.length > 1 ? NEUTRAL : getColor(i),
    }));
}

const getColor = (index) => COLORS[index] ?? `hsl(${(index * 137.5) % 360}, 55%, 50%)`;

// Dygraphs needs one x column. null skips another XCC's x value, and NaN breaks the line.
function getRows(lines) {
  const rows = new Map();
  const setValue = (x, column, value) => {
    if (!rows.has(x)) rows.set(x, [x, ...lines.map(() => null)]);
    rows.get(x)[column + 1] = value;
  };
  lines.forEach(({ xcc, means, peaks }, column) =>
    xcc.xs.forEach((x, i) => {
      const [mean, peak] = [means[i] ?? NaN, Math.max(peaks[i] ?? NaN, means[i] ?? NaN)];
      const value = !isBinned ? mean : state.showsPeaks ? [peak, peak, peak] : [mean, mean, peak];
      setValue(x, column, value);
      if (xcc.gaps.has(i) || i + 1 === xcc.xs.length) setValue(xcc.end(i), column, value);
      if (xcc.gaps.has(i))
        setValue(xcc.end(i) + xcc.step / 100, column, isBinned ? [NaN, NaN, NaN] : NaN);
    }),
  );
  return [...rows.values()].sort((a, b) => a[0] - b[0]);
}

// Draws an outline, because a filled area narrower than a pixel would hide an isolated peak.
function outlinePeaks(plot, context, graph) {
  const [from, to] = graph.xAxisRange();
  context.save();
  context.globalAlpha = 0.45;
  for (const { xcc, peaks, color } of plot.visibleLines) {
    context.strokeStyle = color;
    context.beginPath();
    peaks.forEach((peak, i) => {
      if (peak === null || xcc.end(i) < from || xcc.xs[i] > to) return;
      const isJoined = i && peaks[i - 1] !== null && !xcc.gaps.has(i - 1);
      const y = graph.toDomYCoord(peak);
      context[isJoined ? 'lineTo' : 'moveTo'](graph.toDomXCoord(xcc.xs[i]), y);
      context.lineTo(graph.toDomXCoord(xcc.end(i)), y);
    });
    context.stroke();
  }
  context.restore();
}

function drawUnderlay(plot, context, area, graph) {
  if (isBinned && !state.showsPeaks) outlinePeaks(plot, context, graph);
  context.fillStyle = '#d92d20';
  for (const { xcc, saturated } of plot.visibleLines) {
    for (const i of saturated) {
      const left = graph.toDomXCoord(xcc.xs[i]);
      context.fillRect(left, area.y, Math.max(graph.toDomXCoord(xcc.end(i)) - left, 2), 4);
    }
  }
}

function updateReadouts(plot, x) {
  plot.lines.forEach((line, index) => {
    const i = x === null ? -1 : findPoint(line.xcc, x);
    const value = (state.showsPeaks ? line.peaks : line.means)[i];
    const isSaturated = line.saturated.has(i);
    const format = value < 1e8 ? formatExact : formatBrief;
    const number = () => (isSaturated ? line.boundSymbol : '') + format(value);
    plot.readouts[index].textContent =
      i < 0 ? '' : value !== null ? number() : isSaturated ? 'saturated' : 'no value';
  });
}

function moveCursor(x) {
  for (const plot of plots.filter(({ graph, isVisible }) => graph && isVisible)) {
    plot.cursor.hidden = x === null;
    plot.cursor.style.left = `${plot.graph.toDomXCoord(x)}px`;
    updateReadouts(plot, x);
  }
  cursorLabel.textContent =
    x === null ? '' : [`at ${formatTime(x)}`, ...listDispatches(x)].join(' · ');
}

// Returns the process, number and kernel of each dispatch that a visible XCC runs at x.
function listDispatches(x) {
  const labels = (state.xcc ? [state.xcc] : data.xccs).flatMap((xcc) => {
    const [dispatch, kernel, process] = data.dispatches[xcc.tracks?.[findPoint(xcc, x)]] ?? [];
    const parts = [process && `process ${process}`, `dispatch ${dispatch}`, kernel];
    return dispatch ? [parts.filter(Boolean).join(' · ')] : [];
  });
  return [...new Set(labels)];
}

function writeLegend(plot) {
  plot.readouts = plot.lines.map(() => createElement('b', ''));
  plot.legend.replaceChildren(
    ...plot.lines.map((line, i) => {
      const swatch = createElement('i', '');
      swatch.style.background = line.color;
      const button = createElement(
        'button',
        state.hidden.has(line.name) ? 'off' : '',
        swatch,
        line.name,
        plot.readouts[i],
      );
      button.title = 'Hide or show this line in all plots';
      button.onclick = () => {
        if (!state.hidden.delete(line.name)) state.hidden.add(line.name);
        redraw();
      };
      return button;
    }),
  );
}

function drawPlot(plot) {
  plot.lines = getLines(plot);
  plot.visibleLines = plot.lines.filter((line) => !state.hidden.has(line.name));
  writeLegend(plot);
  plot.graph?.destroy();
  plot.graph = new Dygraph(plot.canvas, getRows(plot.lines), {
    labels: ['x', ...plot.lines.map((_, i) => `line${i}`)],
    colors: plot.lines.map((line) => line.color),
    visibility: plot.lines.map((line) => plot.visibleLines.includes(line)),
    dateWindow: state.window ?? extent,
    customBars: isBinned,
    fillAlpha: 0.15,
    stepPlot: true,
    connectSeparatedPoints: true,
    includeZero: true,
    legend: 'never',
    highlightCircleSize: 0,
    strokeWidth: 1.1,
    axisLabelFontSize: 11,
    axisLineColor: '#8a93a3',
    gridLineColor: '#8a93a3',
    gridLineWidth: 0.2,
    yRangePad: 6,
    rightGap: 35, // or the last label is pushed off its tick
    axes: {
      x: { ticker: getTimeTicks, axisLabelWidth: 70, pixelsPerLabel: 90 },
      y: { axisLabelFormatter: formatBrief, axisLabelWidth: 48, pixelsPerLabel: 20 },
    },
    underlayCallback: (context, area, graph) => drawUnderlay(plot, context, area, graph),
    drawCallback: (graph, isFirst) => isFirst || setVisibleRange(graph.xAxisRange()),
  });
  plot.canvas.append(plot.cursor);
  plot.isStale = false;
}

// Round numbers of seconds are not round numbers of ticks.
function getTimeTicks(from, to, pixels, getOption, graph, values) {
  const ticksPerUnit = (state.isTimeAxis && data.hz) || 1;
  const ticks = Dygraph.numericTicks(
    from / ticksPerUnit,
    to / ticksPerUnit,
    pixels,
    getOption,
    graph,
    values,
  );
  return ticks.map(({ v }) => ({
    v: v * ticksPerUnit,
    label: formatTime(v * ticksPerUnit, [from, to]),
  }));
}

function refreshPlot(plot) {
  if (plot.isStale) drawPlot(plot);
  else if (String(plot.graph.xAxisRange()) !== String(state.window ?? extent))
    plot.graph.updateOptions({ dateWindow: state.window ?? extent });
}

// Links the plots: a zoom or a pan in one moves all.
let isSettingRange = false;
function setVisibleRange(range) {
  if (isSettingRange) return;
  isSettingRange = true;
  state.window = range && (range[0] > extent[0] || range[1] < extent[1]) ? range : null;
  plots.filter((plot) => plot.isVisible).forEach(refreshPlot);
  isSettingRange = false;
  resetButton.disabled = !state.window;
  describeWindow();
}

// The suggested options are absolute timestamps, so they apply to the clock of one XCC.
function describeWindow() {
  const [from, to] = state.window ?? extent;
  const axis = !state.isTimeAxis ? 'samples' : data.hz ? '' : 'ticks';
  rangeLabel.replaceChildren(`${formatTime(from)} to ${formatTime(to)} ${axis}`);
  if (state.window && state.isTimeAxis) {
    const xcc = state.xcc ?? data.xccs[0];
    const getTimestamp = (x) => BigInt(xcc.origin) + BigInt(Math.max(Math.round(x), 0));
    rangeLabel.append(
      data.xccs.length > 1 ? ` · on ${formatXcc(xcc)}: ` : ' · ',
      createElement('code', '', `--from ${getTimestamp(from)} --to ${getTimestamp(to)}`),
    );
  }
}

function redraw() {
  plots.forEach((plot) => (plot.isStale = true));
  setVisibleRange(state.window);
}

function createSelect(label, labels, selectedIndex, onSelect) {
  const options = labels.map((text) => createElement('option', '', text));
  const select = createElement('select', '', ...options);
  select.selectedIndex = selectedIndex;
  select.onchange = () => {
    onSelect(select.selectedIndex);
    redraw();
  };
  return createElement('label', '', `${label} `, select);
}

function createToolbar() {
  const bar = createElement('div', 'toolbar');
  if (hasSubtotals) {
    const labels = data.xccs.map((xcc) => `by ${groupName} of ${formatXcc(xcc)}`);
    bar.append(
      createSelect(
        'Lines',
        ['by XCC', ...labels],
        state.xcc ? 1 : 0,
        (i) => (state.xcc = data.xccs[i - 1] ?? null),
      ),
    );
  }
  if (isBinned)
    bar.append(
      createSelect(
        'Show',
        ['mean, shaded up to the peak', 'peak'],
        0,
        (i) => (state.showsPeaks = i === 1),
      ),
    );
  if (hasGaps)
    bar.append(
      createSelect('Axis', ['time', 'samples, without gaps'], +!state.isTimeAxis, (i) =>
        setAxis(!i),
      ),
    );
  const filter = createElement('input', '');
  filter.type = 'search';
  filter.placeholder = filter.ariaLabel = 'Filter by name';
  filter.oninput = () =>
    plots.forEach(
      (plot) => (plot.node.hidden = !plot.name.toLowerCase().includes(filter.value.toLowerCase())),
    );
  resetButton.onclick = () => setVisibleRange(null);
  bar.append(filter, resetButton, rangeLabel, cursorLabel);
  return bar;
}

function getNotes() {
  const maxSampleCount = data.xccs.reduce(
    (maximum, xcc) => xcc.samples.reduce((a, b) => Math.max(a, b), maximum),
    1,
  );
  return [
    'Values are per sample. Drag to zoom, Shift-drag to pan, double-click to zoom out.',
    hasIncreasingTimes
      ? 'Each XCC counts from its own first sample.'
      : 'The timestamps do not rise throughout, so the axis counts samples.',
    isBinned &&
      `A point represents up to ${formatExact(maxSampleCount)} samples, and keeps their peak.`,
    data.merged && 'Points were merged to fit, so those of metrics are means of ratios.',
    data.xccs.some((xcc) => xcc.series.some((series) => series.saturated.length)) &&
      'Red marks show where saturated values were excluded.',
    data.omitted && `${formatExact(data.omitted)} series do not fit; select some with --counter.`,
  ]
    .filter(Boolean)
    .join(' ');
}

function createPlot([name, columns], index) {
  const plot = { name, columns, isStale: true, isVisible: index < INITIAL_PLOT_COUNT };
  const marks = [...new Set(columns.flatMap((column) => (column.part ? [] : column.marks)))];
  const title = createElement(
    'h3',
    '',
    name,
    createElement('small', '', columns[0].unit ?? ''),
    ...marks.map((mark) => createElement('span', 'mark', mark)),
  );
  plot.legend = createElement('div', 'legend');
  plot.canvas = createElement('div', 'canvas');
  plot.cursor = Object.assign(createElement('div', 'cursor'), { hidden: true });
  const caption = createElement('figcaption', '', title, plot.legend);
  plot.node = createElement('figure', 'plot', caption, plot.canvas);
  plot.canvas.onmousemove = (event) => {
    const x = plot.graph?.toDataXCoord(event.clientX - plot.canvas.getBoundingClientRect().left);
    moveCursor(x >= plot.graph?.xAxisRange()[0] ? x : null);
  };
  plot.canvas.onmouseleave = () => moveCursor(null);
  return plot;
}

function groupColumnsByName() {
  const groups = new Map();
  data.columns.forEach((column, index) =>
    groups.set(column.name, [...(groups.get(column.name) ?? []), { ...column, index }]),
  );
  return [...groups];
}

function showPlots() {
  timeline.append(
    createElement('p', 'remark', getNotes()),
    createToolbar(),
    ...plots.map((plot) => plot.node),
  );
  const byNode = new Map(plots.map((plot) => [plot.node, plot]));
  const observer = new IntersectionObserver(
    (entries) => {
      entries.forEach((entry) => (byNode.get(entry.target).isVisible = entry.isIntersecting));
      setVisibleRange(state.window);
    },
    { rootMargin: '400px' },
  );
  plots.forEach((plot) => observer.observe(plot.node));
  setVisibleRange(null);
  addEventListener('beforeprint', () =>
    plots.filter((plot) => !plot.node.hidden).forEach(refreshPlot),
  );

  const byName = new Map(plots.map((plot) => [plot.name, plot]));
  for (const name of document.querySelectorAll('.name')) {
    const plot = byName.get(name.textContent);
    if (plot) {
      plot.node.id = `plot${plot.columns[0].index}`;
      name.setAttribute('href', `#${plot.node.id}`);
    }
  }
}

document.title = `${document.querySelector('h1').textContent} · SPM report`;
const extent = [0, 0];
setAxis(hasIncreasingTimes);
const hasGaps = data.xccs.some((xcc) => xcc.gaps.size);
if (hasGaps && getCoverage() < MIN_COVERAGE) setAxis(false);
const hasSubtotals = data.columns.some((column) => column.part);
const plots = data.xccs.length ? groupColumnsByName().map(createPlot) : [];
const resetButton = createElement('button', '', 'Zoom out');
const rangeLabel = createElement('span', 'span');
const cursorLabel = createElement('span', 'position');
if (hasSubtotals && data.by !== 'XCC') state.xcc = data.xccs[0];
if (plots.length) showPlots();
else
  timeline.append(
    createElement('p', 'remark', data.omitted ? getNotes() : 'There is nothing to plot.'),
  );
