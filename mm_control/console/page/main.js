// The console: what the stack tells, and the orders that go back.

import { Sketch } from "./draw.js";

const STALE = 1; // seconds without a reading
const LOST = 2500; // milliseconds without a word from the stack
const STOP_PATIENCE = 1000; // milliseconds
const $ = (selector, within = document) => within.querySelector(selector);
const tiles = new Map();
let socket;
let stopAskedAt = null;
let heardAt = performance.now();

function connect() {
  socket = new WebSocket(`ws://${location.host}/socket`);
  socket.onclose = () => setTimeout(connect, 1000);
  socket.onmessage = ({ data }) => {
    const told = JSON.parse(data);
    if (told.status) show(told);
    const tile = tiles.get(told.sensor);
    if (tile) {
      tile.at = told.at;
      tile.sketch.draw(told);
    }
  };
}

function order(text) {
  if (socket.readyState === WebSocket.OPEN) socket.send(text);
  else alert(`Not sent: ${text}. The stack does not answer.`);
}

function addTile(name, kind, faults) {
  const element = $("#tile").content.firstElementChild.cloneNode(true);
  element.dataset.sensor = $(".name", element).textContent = name;
  $(".kind", element).textContent = kind;
  const select = $("select", element);
  select.ariaLabel = `Spoil ${name}`;
  select.append(...faults.map((fault) => new Option(fault)));
  select.onchange = () => {
    order(`${name} ${select.value}`);
    select.value = "";
  };
  for (const button of element.querySelectorAll("button")) {
    button.onclick = () => order(`${name} ${button.dataset.order}`);
  }
  $("#tiles").append(element);
  tiles.set(name, { element, at: -Infinity, sketch: new Sketch($("canvas", element)) });
}

function showState(element, state, reason) {
  $(".state", element).textContent = $(".state", element).dataset.state = state ?? "silent";
  $(".reason", element).textContent = reason ?? "";
}

function show(view) {
  const { status, kinds } = view;
  heardAt = performance.now();
  if (view.stopped) stopAskedAt = null;
  if (`${[...tiles.keys()]}` !== `${Object.keys(kinds)}`) {
    tiles.clear();
    $("#tiles").replaceChildren();
    for (const name in kinds) addTile(name, kinds[name], view.faults);
  }
  $("#namespace").textContent = view.namespace;
  $("#notice").textContent = view.notice;
  $("#tally").textContent = view.tally;
  $("#guard").hidden = $("#stop").hidden = !view.guarded;
  showState($("#guard"), status.guard, status.guard_reason);
  const [states, reasons, weights] = [status.sensors, status.reasons, view.weights].map(
    (its) => new Map(Object.entries(its)),
  );
  for (const [name, { element, at }] of tiles) {
    showState(element, states.get(name), reasons.get(name));
    $("canvas", element).classList.toggle("stale", view.now - at > STALE);
    const weight = states.get(name) === "ok" ? weights.get(name) : 0;
    const share = weight === undefined ? "unknown" : `${Math.round(100 * weight)}%`;
    const weighed = !view.required.includes(name) && !status.robots;
    $("meter", element).hidden = !weighed;
    $("meter", element).value = weight ?? 0;
    const unweighed = status.robots ? "A robot and its link" : "Required";
    $(".weight span", element).textContent = weighed ? `weight ${share}` : unweighed;
  }
  showHistory(view);
}

function showHistory({ history: { span, lanes, ends }, guarded, scored, tally }) {
  const percent = (seconds) => `${(100 * seconds) / span}%`;
  const mark = (state, age, width, text = "") => {
    const element = document.createElement("i");
    Object.assign(element, { title: state, textContent: text }).dataset.state = state;
    Object.assign(element.style, { right: percent(age), width });
    return element;
  };
  const row = (name, marks) => {
    const lane = document.createElement("div");
    lane.append(...marks);
    return [Object.assign(document.createElement("span"), { textContent: name }), lane];
  };
  const rows = Object.entries(lanes).filter(([name]) => name || guarded);
  const states = rows.flatMap(([name, changes]) => {
    const marks = changes.map(([age, state], at) => {
      const until = changes[at + 1]?.[0] ?? 0;
      const lasted = Math.min(age, span) - until;
      return mark(state, until, percent(lasted), lasted > span / 12 ? state : "");
    });
    return row(name || "guard", marks);
  });
  const results = ends.map(([age, won]) => mark(scored ? (won ? "won" : "lost") : "ended", age, "3px"));
  $("#lanes").replaceChildren(...states, ...(tally ? row("episodes", results) : []));
}

function showTrouble() {
  const now = performance.now();
  const lost = now - heardAt > LOST;
  const late = "NOT STOPPED: use the emergency stop if it moves.";
  const stopping = stopAskedAt === null ? "" : now - stopAskedAt > STOP_PATIENCE ? late : "Stopping…";
  const outdated = lost ? "The stack does not answer, so this page is out of date." : "";
  document.body.classList.toggle("lost", lost);
  $("#trouble").textContent = `${stopping} ${outdated}`.trim();
}

$("#stop").onclick = () => {
  stopAskedAt ??= performance.now();
  showTrouble();
  order("stop");
};
setInterval(showTrouble, 250);
connect();
