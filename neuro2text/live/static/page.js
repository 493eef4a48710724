"use strict";
const SECONDS = 6, MOST_ROWS = 128, KEPT_SENTENCES = 3, NOTICE_MS = 10000;
const SOUND_LEAD = 0.15, MOST_SOUND_LAG = 2; // seconds

const element = (id) => document.getElementById(id);
const put = (id, text) => { element(id).textContent = text; }; // never markup: the words stay text
const milliseconds = (seconds) => `${(1000 * seconds).toFixed(seconds < 0.01 ? 1 : 0)} ms`;
const unpack = (text) => new Float32Array(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);

let about = {}, paused = false, muted = false, noticeTimer;
let activity = [], probabilities = [], moments = null, drawing = false;
let audio = null, soundEnds = 0;
const playing = new Set();

function setStatus(text) {
  put("status", text);
  element("status").className = text.toLowerCase();
}

function showWords(words, stable) {
  put("stable", words.slice(0, stable).join(" "));
  put("unsettled", words.slice(stable).join(" "));
  document.querySelector("main").classList.toggle("speaking", words.length > 0);
}

function addSentence(text) {
  const list = element("sentences");
  list.appendChild(document.createElement("p")).textContent = text;
  while (list.children.length > KEPT_SENTENCES) list.firstChild.remove();
}

function setPaused(value) {
  paused = value;
  element("sentences").replaceChildren();
  showWords([], 0);
  activity = [];
  probabilities = [];
  silence();
  redraw();
  element("curtain").hidden = !paused;
  element("pause").classList.toggle("on", paused);
  put("pause", paused ? "Resume" : "Pause");
  setStatus(paused ? "Paused" : "Listening");
}

// Each channel against its own running mean and SD, with neighbours pooled into rows.
function activityColumn(values) {
  moments ??= { count: 0, mean: new Float64Array(values.length), variance: new Float64Array(values.length) };
  const share = 1 / Math.min(++moments.count, 300), pooled = Math.ceil(values.length / MOST_ROWS);
  const rows = new Float32Array(Math.ceil(values.length / pooled));
  values.forEach((value, channel) => {
    const change = value - moments.mean[channel];
    moments.mean[channel] += share * change;
    moments.variance[channel] = (1 - share) * (moments.variance[channel] + share * change ** 2);
    rows[Math.floor(channel / pooled)] += (value - moments.mean[channel]) / Math.sqrt(pooled * moments.variance[channel]) || 0;
  });
  return rows.map((score) => Math.min(Math.max((score + 1) / 4, 0), 1) ** 1.5);
}

function drawColumns(canvas, columns, colour) {
  [canvas.width, canvas.height] = [canvas.clientWidth * devicePixelRatio, canvas.clientHeight * devicePixelRatio];
  const context = canvas.getContext("2d"), slots = Math.round(SECONDS / about.step);
  if (!columns[0]?.length) return null;
  const image = new ImageData(slots, columns[0].length), first = slots - columns.length;
  columns.forEach((column, time) =>
    column.forEach((value, row) => image.data.set([...colour, 255 * value], 4 * (row * slots + first + time))));
  const small = new OffscreenCanvas(image.width, image.height);
  small.getContext("2d").putImageData(image, 0, 0);
  context.imageSmoothingEnabled = false;
  context.drawImage(small, 0, 0, canvas.width, canvas.height);
  return { context, first, width: canvas.width / slots, height: canvas.height / image.height };
}

function drawPhonemes() {
  const canvas = element("phonemes"), grid = drawColumns(canvas, probabilities, [94, 234, 178]);
  if (!grid) return;
  const { context, first, width, height } = grid, size = 12 * devicePixelRatio;
  Object.assign(context, { font: `600 ${size}px system-ui, sans-serif`, fillStyle: "#f4f6fa", textAlign: "center" });
  const labelled = [];
  let before = -1;
  probabilities.forEach((column, time) => {
    const best = column.indexOf(Math.max(...column)), row = column[best] > 0.4 ? best : -1;
    if (row >= 0 && row !== before && about.tokens[row + 1] !== "SIL") {
      const y = row * height > 1.2 * size ? row * height - 0.2 * size : (row + 1) * height + size;
      const x = Math.min(Math.max((first + time + 0.5) * width, size), canvas.width - size);
      const reach = context.measureText(about.tokens[row + 1]).width / 2 + 0.1 * size;
      if (labelled.every((other) => x - reach > other.right || Math.abs(y - other.y) > 0.9 * size)) {
        context.fillText(about.tokens[row + 1], x, y);
        labelled.push({ right: x + reach, y });
      }
    }
    before = row;
  });
}

function redraw() {
  if (drawing) return;
  drawing = true;
  requestAnimationFrame(() => {
    drawing = false;
    drawColumns(element("activity"), activity, [110, 190, 255]);
    drawPhonemes();
  });
}

function silence() {
  playing.forEach((source) => source.stop());
  soundEnds = 0;
}

function labelMute() {
  const blocked = audio?.state === "suspended"; // browsers play nothing before a click
  put("mute", !about.sound ? "No sound" : blocked ? "Start sound" : muted ? "Unmute" : "Mute");
  element("mute").disabled = !about.sound;
  element("mute").classList.toggle("on", muted);
}

const handlers = {
  state(message) {
    about = message;
    setPaused(about.paused);
    about.sentences.forEach(addSentence);
    element("simulated").hidden = !about.simulated;
    element("rescored").hidden = !about.rescored;
    put("notice", about.notice);
    put("lookahead", milliseconds(about.lookahead));
    document.querySelectorAll(".span").forEach((label) => { label.textContent = `${SECONDS} s ago`; });
    if (about.sound && !audio) (audio = new AudioContext({ sampleRate: about.sound })).onstatechange = labelMute;
    labelMute();
  },
  step(message) {
    showWords(message.words, message.stable);
    const values = unpack(message.probabilities), tokens = about.tokens.length, slots = SECONDS / about.step;
    for (let start = 0; start < values.length; start += tokens) probabilities.push(values.slice(start + 1, start + tokens));
    if (message.activity) activity.push(activityColumn(unpack(message.activity)));
    for (const columns of [activity, probabilities]) columns.splice(0, columns.length - Math.round(slots));
    put("compute", milliseconds(message.compute));
    put("behind", milliseconds(message.delay));
    redraw();
  },
  sentence(message) {
    showWords([], 0);
    if (!message.text) return;
    addSentence(message.text);
    put("final", milliseconds(message.delay));
  },
  sound(message) {
    if (muted || audio.state !== "running" || soundEnds > audio.currentTime + MOST_SOUND_LAG) return;
    const samples = unpack(message.samples), buffer = audio.createBuffer(1, samples.length, about.sound);
    buffer.copyToChannel(samples, 0);
    const source = new AudioBufferSourceNode(audio, { buffer });
    source.onended = () => playing.delete(source);
    source.connect(audio.destination);
    if (soundEnds < audio.currentTime) soundEnds = audio.currentTime + SOUND_LEAD;
    source.start(soundEnds);
    playing.add(source);
    soundEnds += buffer.duration;
  },
  notice(message) {
    put("notice", message.text);
    clearTimeout(noticeTimer);
    if (!message.lasting) noticeTimer = setTimeout(() => put("notice", ""), NOTICE_MS);
  },
  end() {
    events.close();
    setStatus("Ended");
    element("pause").disabled = true;
  },
};

const events = new EventSource("events");
events.onmessage = ({ data }) => {
  const message = JSON.parse(data);
  if (!paused || ["state", "notice", "end"].includes(message.kind)) handlers[message.kind]?.(message);
};
events.onerror = () => setStatus("Disconnected");

element("pause").onclick = async () => {
  const wanted = !paused;
  if (wanted) setPaused(true); // at once; resuming waits for the server's word
  const response = await fetch(wanted ? "pause" : "resume", { method: "POST" }).catch(() => null);
  if (response?.ok) return;
  handlers.notice({ text: "neuro2text did not answer, and may still be decoding.", lasting: true });
  element("curtain").hidden = true;
  setStatus("Disconnected");
};
element("mute").onclick = () => {
  if (audio.state === "suspended") audio.resume();
  else muted = !muted;
  if (muted) silence();
  labelMute();
};
addEventListener("resize", redraw);
