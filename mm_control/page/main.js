// The page: its socket, its forms, and the board that it shares with the headset.
// Names come from people, so they only ever go into textContent, a value or a canvas.

import { Board } from "./board.js";
import { describe, MotionMode, TeleopMode } from "./modes.js";
import { enter } from "./xr.js";

const RECONNECT = 1000; // milliseconds
const SILENCE = 3000;
const BACKLOG = 4096; // bytes unsent, past which frames are skipped

const element = (id) => document.getElementById(id);
const board = new Board(element("board"));
const modes = { motion: new MotionMode(send), teleop: new TeleopMode(send) };
const forms = new Map();
let socket, visitor, view, watchdog;
let inVr = false;

function send(message) {
  const skipped = message.verb === "frame" && socket.bufferedAmount > BACKLOG;
  if (socket.readyState === WebSocket.OPEN && !skipped) socket.send(JSON.stringify(message));
}

function connect() {
  socket = new WebSocket(`${location.origin.replace(/^http/, "ws")}/socket`);
  socket.binaryType = "arraybuffer";
  socket.onmessage = ({ data }) => {
    if (typeof data !== "string") return board.takePicture(data);
    const said = JSON.parse(data);
    if (said.visitor) visitor = said.visitor;
    else show(said);
  };
  socket.onclose = () => {
    show(null);
    setTimeout(connect, RECONNECT);
  };
}

function show(next) {
  view = next;
  clearTimeout(watchdog);
  if (view) watchdog = setTimeout(show, SILENCE, null);
  element("teleop").hidden = view?.mode !== "teleop";
  listMotions(view?.motions ?? [], view?.concepts ?? []);
  refresh();
}

function refresh() {
  if (!view) {
    const hint = "If mm was started anew on the network, open the new address that it printed.";
    return board.show({ title: "Not connected to mm", tone: "warning", hint });
  }
  const content = modes[view.mode].content(view);
  if (inVr && !view.tracks) content.notice ||= "The poses come from another source.";
  if (inVr && view.headset && view.headset !== visitor) content.notice = "Another headset is tracked.";
  board.show(content);
}

// Forms are kept as motions come and go, so that what is being typed stays with its motion.
function listMotions(motions, concepts) {
  for (const motion of [...motions].reverse()) {
    if (!forms.has(motion.number)) addForm(motion.number);
    forms.get(motion.number).querySelector("span").textContent = describe(motion);
  }
  for (const [number, form] of forms) {
    if (view && !motions.some((motion) => motion.number === number)) {
      form.remove();
      forms.delete(number);
    }
  }
  const list = element("concepts");
  if ([...list.options].map((option) => option.value).join("\n") !== concepts.join("\n")) {
    list.replaceChildren(...concepts.map((name) => new Option("", name)));
  }
}

function addForm(number) {
  const form = element("motion").content.firstElementChild.cloneNode(true);
  form.onsubmit = (event) => {
    event.preventDefault();
    send({ verb: "name", number, name: form.querySelector("input").value });
    form.reset();
  };
  element("motions").prepend(form);
  forms.set(number, form);
}

async function offerVr() {
  if (!window.isSecureContext) {
    element("insecure").hidden = false;
  } else if (await navigator.xr?.isSessionSupported("immersive-vr").catch(() => false)) {
    element("enter").disabled = false;
  } else {
    element("trouble").textContent = "This browser has no headset, so it can only watch and type.";
  }
}

element("enter").onclick = async () => {
  element("enter").disabled = inVr = true;
  element("trouble").textContent = "";
  try {
    await enter(board, {
      send,
      isRecording: () => Boolean(view?.moving || view?.driving),
      press(button, hand) {
        if (view) modes[view.mode].press(button, hand, view);
        refresh();
      },
    });
  } catch (error) {
    element("trouble").textContent = `VR did not start: ${error.message}`;
  }
  element("enter").disabled = inVr = false;
};
for (const button of document.querySelectorAll("[data-verb]")) {
  button.onclick = () => send({ verb: button.dataset.verb });
}
history.replaceState(null, "", location.pathname); // a cookie has the token now
refresh();
connect();
offerVr();
