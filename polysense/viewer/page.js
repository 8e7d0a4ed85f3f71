// Draws the panels that panels.py builds, and keeps them all at one moment of the episode.
"use strict";
const { duration, phases, panels } = JSON.parse(document.getElementById("data").textContent);
const frameColumn = document.getElementById("frames");
const plotColumn = document.getElementById("plots");
const playButton = document.getElementById("play");
const seekBar = document.getElementById("seek");
const clockLabel = document.getElementById("clock");
const phaseLabel = document.getElementById("phase");

const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#555", "#8c6d31",
  "#7b4fd1", "#9bb000", "#003f5c", "#ff7c9c", "#00a6a6", "#a50f15", "#aaa", "#000"];
const TEXT_COLOUR = "#5b6475";
const GRID_COLOUR = "#e8ebf0";
const CURSOR_COLOUR = "#18a0fb";
const MARGIN = { left: 52, right: 10, top: 6, bottom: 18 }; // CSS pixels around a plot
const MAX_TIME_TICKS = 12;

const painters = []; // each redraws one panel at `time`
const sounds = [];
let time = 0; // s into the episode
let startedAt = null; // while playing, the performance.now() at which the episode began
let paintRequested = false;

function addElement(parent, tag, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function formatNumber(value) {
  return String(Number(value.toPrecision(3)));
}

// The index of the last sample at or before `time`.
function findCurrentSample(times) {
  return Math.max(0, times.findLastIndex((sampleTime) => sampleTime <= time + 1e-6));
}

function loadImage(src) {
  return Object.assign(new Image(), { src, onload: requestPaint });
}

function addSection(parent, panel, note) {
  const section = addElement(parent, "section");
  const heading = addElement(section, "h2", { textContent: `${panel.name} ` });
  addElement(heading, "small", { textContent: `${note} · ${panel.origin}` });
  return section;
}

// Clears a canvas, and gives a context that draws in CSS pixels at the screen's own resolution.
function resetCanvas(canvas) {
  const width = canvas.clientWidth;
  const height = canvas.clientHeight;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const context = canvas.getContext("2d");
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: "11px system-ui, sans-serif", fillStyle: TEXT_COLOUR, textAlign: "center" });
  return { context, width, height };
}

// Seconds between ticks: 1, 2 or 5 times a power of ten.
function chooseTickInterval() {
  const decade = 10 ** Math.floor(Math.log10(duration / MAX_TIME_TICKS));
  return [1, 2, 5, 10].map((factor) => factor * decade).find((interval) => duration / interval <= MAX_TIME_TICKS);
}

// A plot on the shared time line. `ticks` are [share of the height, label].
// `draw(context, x, y)` draws the data, where x maps seconds and y maps a share of the height to pixels.
function addPlot(section, ticks, draw) {
  const canvas = addElement(section, "canvas", { className: "plot" });
  const getPlotWidth = () => canvas.clientWidth - MARGIN.left - MARGIN.right;
  const scrub = (event) => {
    if (event.buttons) seekTo(((event.offsetX - MARGIN.left) / getPlotWidth()) * duration);
  };
  canvas.onpointerdown = scrub;
  canvas.onpointermove = scrub;
  painters.push(() => {
    const { context, height } = resetCanvas(canvas);
    const plotWidth = getPlotWidth();
    const x = (seconds) => MARGIN.left + (seconds / duration) * plotWidth;
    const y = (share) => MARGIN.top + (1 - share) * (height - MARGIN.top - MARGIN.bottom);
    const interval = chooseTickInterval();
    for (let seconds = 0; seconds <= duration + 1e-9; seconds += interval) {
      context.fillText(seconds ? formatNumber(seconds) : "0 s", x(seconds), height - 4);
    }
    context.textAlign = "right";
    for (const [share, label] of ticks) {
      context.fillStyle = TEXT_COLOUR;
      context.fillText(label, MARGIN.left - 6, y(share) + 4);
      context.fillStyle = GRID_COLOUR;
      context.fillRect(MARGIN.left, y(share), plotWidth, 1);
    }
    draw(context, x, y);
    context.fillStyle = CURSOR_COLOUR;
    context.fillRect(x(time) - 1, 0, 2, height - MARGIN.bottom + 2);
  });
}

function addCurves(panel) {
  const note = panel.about ?? (panel.maps ? `peak ${panel.unit}` : panel.unit);
  const section = addSection(plotColumn, panel, note);
  const values = panel.lines.flat();
  const low = values.reduce((a, b) => Math.min(a, b));
  const high = values.reduce((a, b) => Math.max(a, b));
  const span = high - low || 1;
  const ticks = [0, 0.5, 1].map((share) => [share, formatNumber(low + share * span)]);
  addPlot(section, ticks, (context, x, y) => {
    panel.lines.forEach((line, channel) => {
      context.beginPath();
      line.forEach((value, sample) => context.lineTo(x(panel.times[sample]), y((value - low) / span)));
      context.strokeStyle = COLOURS[channel];
      context.lineWidth = 1.4;
      context.stroke();
    });
  });
  const legend = addElement(section, "div", { className: "legend" });
  panel.names.forEach((name, channel) => {
    const entry = addElement(legend, "span");
    addElement(entry, "i").style.background = COLOURS[channel];
    entry.append(name);
  });
  if (panel.maps) addPressureMaps(panel);
}

// A label that is too wide loses its start, since a host's names share long prefixes. The legend has them whole.
function fitLabel(context, label, width) {
  let fitted = label;
  for (let cut = 1; cut < label.length && context.measureText(fitted).width > width; cut++) {
    fitted = `…${label.slice(cut)}`;
  }
  return fitted;
}

// Each frame is a strip of patches side by side. Tactile images have `captions`; a skin's taxels have none.
function addPressureMaps(panel) {
  const { times, fullScale, rounded, captions, aspect } = panel.maps;
  const frames = panel.maps.frames.map(loadImage);
  const colourBar = loadImage(panel.maps.colourBar);
  const note = captions ? "sharpened, with edges, force and area" : "pressure on each taxel";
  const section = addSection(frameColumn, panel, note);
  const canvas = addElement(section, "canvas", { style: `height: ${captions ? 340 : 190}px` });
  painters.push(() => {
    const { context, width, height } = resetCanvas(canvas);
    const sample = findCurrentSample(times);
    const frame = frames[sample];
    const sourceWidth = frame.width / panel.names.length;
    const slotWidth = width / panel.names.length;
    const mapHeight = height - (captions ? 78 : 50);
    const mapWidth = Math.min(slotWidth - (captions ? 4 : 16), rounded ? 72 : mapHeight * (aspect ?? 1));
    context.imageSmoothingEnabled = false;
    panel.names.forEach((name, patch) => {
      const centre = (patch + 0.5) * slotWidth;
      const left = centre - mapWidth / 2;
      context.fillText(fitLabel(context, name, slotWidth - 4), centre, mapHeight + 20);
      const lines = captions ? captions[sample][patch].split("\n") : [];
      lines.forEach((line, row) => context.fillText(line, centre, mapHeight + 34 + 13 * row));
      context.save();
      context.beginPath();
      context.roundRect(left, 4, mapWidth, mapHeight, rounded ? [mapWidth / 2, mapWidth / 2, 5, 5] : 0);
      context.clip();
      if (sourceWidth) { // it is 0 until the frame has been decoded
        context.drawImage(frame, patch * sourceWidth, 0, sourceWidth, frame.height, left, 4, mapWidth, mapHeight);
      }
      context.restore();
    });
    context.drawImage(colourBar, width * 0.3, height - 16, width * 0.4, 10);
    context.fillText("0", width * 0.3 - 10, height - 7);
    context.fillText(`${formatNumber(fullScale)} ${panel.unit}`, width * 0.7 + 30, height - 7);
  });
}

function addSwitches(panel) {
  const section = addSection(plotColumn, panel, `dark where ${panel.unit}`);
  const raster = loadImage(panel.image);
  const [start, end] = panel.span;
  const ticks = [0, panel.count - 1].map((index) => [(index + 0.5) / panel.count, index]);
  addPlot(section, ticks, (context, x, y) => {
    context.imageSmoothingEnabled = false;
    context.drawImage(raster, x(start), y(1), x(end) - x(start), y(0) - y(1));
  });
}

function addVideo(panel) {
  const section = addSection(frameColumn, panel, panel.unit);
  const image = addElement(section, "img", { className: "frame", alt: panel.name });
  let shownSample = -1;
  painters.push(() => {
    const sample = findCurrentSample(panel.times);
    if (sample !== shownSample) image.src = panel.frames[sample];
    shownSample = sample;
  });
}

function addAudio(panel) {
  const note = `spectrogram, Hz · peak ${formatNumber(panel.peak)} ${panel.unit}, compressed for listening`;
  const section = addSection(plotColumn, panel, note);
  const spectrogram = loadImage(panel.image);
  const [low, high] = panel.frequencyRange;
  const ticks = [100, 1000, 10000]
    .filter((frequency) => low < frequency && frequency < high)
    .map((frequency) => [Math.log(frequency / low) / Math.log(high / low), frequency]);
  addPlot(section, ticks, (context, x, y) => {
    context.drawImage(spectrogram, x(0), y(1), x(panel.end) - x(0), y(0) - y(1));
  });
  const sound = addElement(section, "audio", { src: panel.wav, muted: sounds.length > 0 });
  const label = addElement(section.firstChild, "label");
  const checkbox = addElement(label, "input", { type: "checkbox", checked: !sound.muted });
  checkbox.onchange = () => {
    sound.muted = !checkbox.checked;
  };
  addElement(label, "small", { textContent: "listen" });
  sounds.push(sound);
}

function addEmpty(panel) {
  addSection(plotColumn, panel, "no samples");
}

function requestPaint() {
  if (!paintRequested) requestAnimationFrame(paint);
  paintRequested = true;
}

function advanceTime() {
  // A sound that is playing is the clock, so that the panels keep in step with it.
  const playingSound = sounds.find((sound) => !sound.paused && sound.currentTime > 0);
  if (playingSound) startedAt = performance.now() - 1000 * playingSound.currentTime;
  time = Math.min((performance.now() - startedAt) / 1000, duration);
  if (time < duration) requestPaint();
  else setPlaying(false);
}

function paint() {
  paintRequested = false;
  if (startedAt !== null) advanceTime();
  seekBar.value = time;
  clockLabel.textContent = `${time.toFixed(2)} s`;
  phaseLabel.textContent = phases.findLast(([, start]) => start <= time)?.[0] ?? "";
  painters.forEach((painter) => painter());
}

function setPlaying(playing) {
  startedAt = playing ? performance.now() - 1000 * time : null;
  playButton.textContent = playing ? "Pause" : "Play";
  for (const sound of sounds) {
    sound.currentTime = time;
    if (playing) sound.play().catch(() => {}); // the panels play on without it
    else sound.pause();
  }
  requestPaint();
}

function seekTo(seconds) {
  time = Math.min(Math.max(seconds, 0), duration);
  setPlaying(startedAt !== null);
}

const PANEL_KINDS = { video: addVideo, curves: addCurves, audio: addAudio, switches: addSwitches, empty: addEmpty };
panels.forEach((panel) => PANEL_KINDS[panel.kind](panel));
playButton.onclick = () => {
  if (time >= duration) time = 0;
  setPlaying(startedAt === null);
};
seekBar.oninput = () => seekTo(Number(seekBar.value));
window.onresize = requestPaint;
// "page.html#t=4.5" opens at that moment.
time = Math.min(Number(new URLSearchParams(location.hash.slice(1)).get("t")) || 0, duration);
paint();
