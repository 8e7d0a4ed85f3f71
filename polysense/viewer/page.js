"use strict";
const { duration, phases, panels } = JSON.parse(document.getElementById("data").textContent);
const [now, lines, play, seek, clock, phase] = ["now", "lines", "play", "seek", "clock", "phase"].map((id) => document.getElementById(id));
const COLOURS = ["#0072b2", "#e69f00", "#009e73", "#d55e00", "#cc79a7", "#56b4e9", "#555", "#8c6d31",
  "#7b4fd1", "#9bb000", "#003f5c", "#ff7c9c", "#00a6a6", "#a50f15", "#aaa", "#000"];
const LEFT = 52, RIGHT = 10, TOP = 6, BOTTOM = 18;
const painters = [], sounds = [];
let time = 0, startedAt = null;

const add = (parent, tag, properties = {}) => parent.appendChild(Object.assign(document.createElement(tag), properties));
const short = (value) => String(Number(value.toPrecision(3)));
const latest = (times) => Math.max(0, times.findLastIndex((each) => each <= time + 1e-6));
const picture = (src) => Object.assign(new Image(), { src, onload: requestPaint });

function section(parent, panel, note) {
  const box = add(parent, "section");
  add(add(box, "h2", { textContent: `${panel.name} ` }), "small", { textContent: `${note} · ${panel.origin}` });
  return box;
}

// A context that draws in CSS pixels at the screen's own resolution.
function surface(canvas) {
  const width = canvas.clientWidth, height = canvas.clientHeight, context = canvas.getContext("2d");
  [canvas.width, canvas.height] = [width * devicePixelRatio, height * devicePixelRatio];
  context.scale(devicePixelRatio, devicePixelRatio);
  Object.assign(context, { font: "11px system-ui, sans-serif", fillStyle: "#5b6475", textAlign: "center" });
  return [context, width, height];
}

// A plot on the shared time line. `ticks` are [share of the height, label].
function plot(box, ticks, draw) {
  const canvas = add(box, "canvas", { className: "plot" });
  canvas.onpointerdown = canvas.onpointermove = (event) => {
    if (event.buttons) goTo(((event.offsetX - LEFT) / (canvas.clientWidth - LEFT - RIGHT)) * duration);
  };
  painters.push(() => {
    const [context, width, height] = surface(canvas);
    const x = (t) => LEFT + (t / duration) * (width - LEFT - RIGHT);
    const y = (share) => TOP + (1 - share) * (height - TOP - BOTTOM);
    const every = [1, 2, 5, 10].map((n) => n * 10 ** Math.floor(Math.log10(duration / 12))).find((step) => duration / step <= 12);
    for (let t = 0; t <= duration + 1e-9; t += every) context.fillText(t ? short(t) : "0 s", x(t), height - 4);
    context.textAlign = "right";
    for (const [share, label] of ticks) {
      context.fillStyle = "#5b6475";
      context.fillText(label, LEFT - 6, y(share) + 4);
      context.fillStyle = "#e8ebf0";
      context.fillRect(LEFT, y(share), width - LEFT - RIGHT, 1);
    }
    draw(context, x, y);
    context.fillStyle = "#18a0fb";
    context.fillRect(x(time) - 1, 0, 2, height - BOTTOM + 2);
  });
}

function curves(panel) {
  const box = section(lines, panel, panel.about ?? (panel.maps ? `peak ${panel.unit}` : panel.unit)), all = panel.lines.flat();
  const low = all.reduce((a, b) => Math.min(a, b)), span = all.reduce((a, b) => Math.max(a, b)) - low || 1;
  plot(box, [0, 0.5, 1].map((share) => [share, short(low + share * span)]), (context, x, y) => {
    panel.lines.forEach((line, i) => {
      context.beginPath();
      line.forEach((value, k) => context.lineTo(x(panel.times[k]), y((value - low) / span)));
      Object.assign(context, { strokeStyle: COLOURS[i], lineWidth: 1.4 }).stroke();
    });
  });
  const legend = add(box, "div", { className: "legend" });
  panel.names.forEach((name, i) => {
    const entry = add(legend, "span");
    add(entry, "i").style.background = COLOURS[i];
    entry.append(name);
  });
  if (panel.maps) pressureMaps(panel);
}

function pressureMaps(panel) {
  const { times, top, round, notes, aspect } = panel.maps, frames = panel.maps.frames.map(picture), scale = picture(panel.maps.scale);
  const canvas = add(section(now, panel, notes ? "sharpened, with edges, force and area" : "pressure on each cell"), "canvas", { style: `height: ${notes ? 340 : 190}px` });
  painters.push(() => {
    const [context, width, height] = surface(canvas), frame = frames[latest(times)], count = panel.names.length;
    const pitch = width / count, tall = height - (notes ? 78 : 50), part = frame.width / count;
    const wide = Math.min(pitch - (notes ? 4 : 16), round ? 72 : tall * (aspect ?? 1));
    context.imageSmoothingEnabled = false;
    panel.names.forEach((name, i) => {
      const left = (i + 0.5) * pitch - wide / 2;
      context.fillText(name, left + wide / 2, tall + 20);
      notes?.[latest(times)][i].split("\n").forEach((line, k) => context.fillText(line, left + wide / 2, tall + 34 + 13 * k));
      context.save();
      context.beginPath();
      context.roundRect(left, 4, wide, tall, round ? [wide / 2, wide / 2, 5, 5] : 0);
      context.clip();
      if (part) context.drawImage(frame, i * part, 0, part, frame.height, left, 4, wide, tall);
      context.restore();
    });
    context.drawImage(scale, width * 0.3, height - 16, width * 0.4, 10);
    context.fillText("0", width * 0.3 - 10, height - 7);
    context.fillText(`${short(top)} ${panel.unit}`, width * 0.7 + 30, height - 7);
  });
}

function switches(panel) {
  const box = section(lines, panel, `dark where ${panel.unit}`), image = picture(panel.picture), [first, last] = panel.span;
  plot(box, [0, panel.count - 1].map((i) => [(i + 0.5) / panel.count, i]), (context, x, y) => {
    context.imageSmoothingEnabled = false;
    context.drawImage(image, x(first), y(1), x(last) - x(first), y(0) - y(1));
  });
}

function video(panel) {
  const frame = add(section(now, panel, panel.unit), "img", { className: "frame", alt: panel.name });
  let shown = -1;
  painters.push(() => {
    if (shown !== latest(panel.times)) frame.src = panel.frames[(shown = latest(panel.times))];
  });
}

function audio(panel) {
  const box = section(lines, panel, `spectrogram, Hz · peak ${short(panel.peak)} ${panel.unit}, compressed for listening`);
  const [low, high] = panel.pitches, image = picture(panel.picture);
  const ticks = [100, 1000, 10000].filter((f) => low < f && f < high).map((f) => [Math.log(f / low) / Math.log(high / low), f]);
  plot(box, ticks, (context, x, y) => context.drawImage(image, x(0), y(1), x(panel.end) - x(0), y(0) - y(1)));
  const sound = add(box, "audio", { src: panel.wav, muted: sounds.length > 0 }), label = add(box.firstChild, "label");
  add(label, "input", { type: "checkbox", checked: !sound.muted, onchange: (event) => (sound.muted = !event.target.checked) });
  add(label, "small", { textContent: "listen" });
  sounds.push(sound);
}

let waiting = false;
function requestPaint() {
  if (!waiting) requestAnimationFrame(paint);
  waiting = true;
}

function paint() {
  waiting = false;
  if (startedAt !== null) {
    const leader = sounds.find((sound) => !sound.paused && sound.currentTime > 0);
    if (leader) startedAt = performance.now() - 1000 * leader.currentTime;
    time = Math.min((performance.now() - startedAt) / 1000, duration);
    time < duration ? requestPaint() : setPlaying(false);
  }
  seek.value = time;
  clock.textContent = `${time.toFixed(2)} s`;
  phase.textContent = phases.findLast(([, start]) => start <= time)?.[0] ?? "";
  painters.forEach((painter) => painter());
}

function setPlaying(playing) {
  startedAt = playing ? performance.now() - 1000 * time : null;
  play.textContent = playing ? "Pause" : "Play";
  for (const sound of sounds) {
    sound.currentTime = time;
    playing ? sound.play().catch(() => {}) : sound.pause();
  }
  requestPaint();
}

function goTo(when) {
  time = Math.min(Math.max(when, 0), duration);
  setPlaying(startedAt !== null);
}

const empty = (panel) => section(lines, panel, "no samples");
const KINDS = { video, curves, audio, switches, empty };
panels.forEach((panel) => KINDS[panel.kind](panel));
play.onclick = () => {
  if (time >= duration) time = 0;
  setPlaying(startedAt === null);
};
seek.oninput = () => goTo(Number(seek.value));
onresize = requestPaint;
// "page.html#t=4.5" opens at that moment.
time = Math.min(Number(new URLSearchParams(location.hash.slice(1)).get("t")) || 0, duration);
paint();
