// One immersive session: each frame's poses and buttons go to the stack, in WebXR's own axes.

import { Scene } from "./scene.js";

const TRIGGER = 0; // places in an xr-standard gamepad
const GRIP = 1;
const BUTTONS = { stick: 3, a: 4, b: 5 }; // on the left, a and b are marked X and Y
const LONG = 1000; // milliseconds
const seenForSure = new Set();
let sessions = 0;

// Resolves when the session ends. `stack` has send(message), press(button, hand), isRecording().
export async function enter(board, stack) {
  const session = await navigator.xr.requestSession("immersive-vr", {
    requiredFeatures: ["local-floor"],
  });
  const ended = new Promise((resolve) => session.addEventListener("end", resolve));
  try {
    const gl = document.createElement("canvas").getContext("webgl", { xrCompatible: true });
    const layer = new XRWebGLLayer(session, gl, { depth: false });
    session.updateRenderState({ baseLayer: layer });
    const space = await session.requestReferenceSpace("local-floor");
    follow(session, space, new Scene(gl, layer, board), stack);
  } catch (error) {
    await session.end();
    throw error;
  }
  await ended;
}

function follow(session, space, scene, stack) {
  const pressed = new Map(); // "hand button": since when
  let recentred = false;
  let number = ++sessions;
  space.addEventListener("reset", () => (recentred = true));
  session.addEventListener("visibilitychange", () => (number = ++sessions));

  session.requestAnimationFrame(function onFrame(time, frame) {
    session.requestAnimationFrame(onFrame);
    const viewer = frame.getViewerPose(space);
    const message = { verb: "frame", session: number, time: time / 1000, buttons: {} };
    if (session.visibilityState === "visible" && !recentred) {
      message.head = numbers("head", viewer);
      for (const { handedness, gripSpace, gamepad, hand } of session.inputSources) {
        if (handedness === "none" || !gripSpace) continue;
        const name = `${handedness}_hand`;
        message[name] = numbers(name, frame.getPose(gripSpace, space));
        if (hand || gamepad?.mapping !== "xr-standard") continue; // a bare hand has no buttons
        const { [GRIP]: grip, [TRIGGER]: trigger } = gamepad.buttons;
        message.buttons[name] = { grip: grip?.pressed ?? false, trigger: trigger?.value ?? 0 };
        notePresses(gamepad, name, time);
      }
    }
    recentred = false;
    stack.send(message);
    if (viewer) scene.draw(viewer, [message.left_hand, message.right_hand], stack.isRecording());
  });

  function notePresses(gamepad, hand, time) {
    for (const [button, place] of Object.entries(BUTTONS)) {
      const key = `${hand} ${button}`;
      if (!gamepad.buttons[place]?.pressed) {
        pressed.delete(key);
      } else if (!pressed.has(key)) {
        pressed.set(key, time);
        stack.press(button, hand);
      } else if (time - pressed.get(key) > LONG) {
        pressed.set(key, Infinity);
        stack.press(`long ${button}`, hand);
      }
    }
  }
}

// A position that the runtime only guesses at counts as lost. An emulator, which is a script in the
// page, says so of every controller, and there it counts only once a tracker was seen without it.
function numbers(tracker, pose) {
  if (!pose) return null;
  if (!pose.emulatedPosition) seenForSure.add(tracker);
  else if (seenForSure.has(tracker) || `${XRFrame}`.includes("[native code]")) return null;
  const { position: p, orientation: q } = pose.transform;
  return [p.x, p.y, p.z, q.x, q.y, q.z, q.w];
}
