// What the board says in each mode, and what the controllers' buttons do there.

const spaced = (tracker) => tracker.replace("_", " ");

export function describe({ number, name, duration, taught }) {
  const verdict = taught ? `learnt as “${name}”` : name ? `“${name}”` : "new";
  return `Motion ${number} (${duration.toFixed(1)} s): ${verdict}`;
}

export class MotionMode {
  #send;
  #number = 0; // of the motion that the choices are for
  #name = "";
  #choices = [];

  constructor(send) {
    this.#send = send;
  }

  content({ moving, tracked, concepts, motions, notice }) {
    const [latest, ...earlier] = motions;
    const isNews = latest && (latest.number !== this.#number || latest.name !== this.#name);
    if (isNews) this.#offer(latest, concepts);
    const state = moving ? "● Recording a motion" : tracked.length ? "Watching" : "Not tracking";
    return {
      title: state,
      tone: moving ? "recording" : tracked.length ? "good" : "warning",
      aside: tracked.map(spaced).join(", "),
      headline: latest ? latest.name || "New motion. What is its name?" : "Make a motion, then rest.",
      lines: latest ? [latest, ...earlier.slice(0, 3)].map(describe) : [],
      notice,
      hint: latest
        ? `A: teach it as “${this.#choices[0]}”    B: another name`
        : `Concepts in the library: ${concepts.length}`,
    };
  }

  // A headset has no keyboard, so a new concept gets a number for a name, until it is corrected.
  #offer({ number, name, ranking }, concepts) {
    let count = 1;
    while (concepts.includes(`concept ${count}`)) count++;
    const nearest = name ? [name] : [];
    [this.#number, this.#name] = [number, name];
    this.#choices = [...new Set([...nearest, `concept ${count}`, ...ranking])];
  }

  press(button) {
    if (!this.#number) return;
    if (button === "b") this.#choices.push(this.#choices.shift());
    if (button === "a") this.#send({ verb: "name", number: this.#number, name: this.#choices[0] });
  }
}

export class TeleopMode {
  #send;

  constructor(send) {
    this.#send = send;
  }

  content({ hand, driving, reason, guard, episode, cameras, notice }) {
    const [a, b] = hand === "right_hand" ? "AB" : "XY";
    const refusal = { disarmed: "Disarmed. Click the stick to arm.", silent: "The guard is silent." };
    const recorder = episode ? `${a}: keep    hold ${b}: discard` : `${a}: record`;
    return {
      title: refusal[guard] ?? reason,
      tone: driving && guard === "armed" ? "good" : "warning",
      aside: episode ? `● ${episode}` : "not recording",
      asideTone: episode && "recording",
      cameras,
      notice,
      hint: `grip: move    trigger: gripper    ${recorder}    stick click: arm, stop`,
    };
  }

  press(button, hand, view) {
    const stick = view.guard === "disarmed" ? "arm" : "stop";
    const verb = { a: "record", "long b": "discard", stick }[button];
    if (verb && hand === view.hand) this.#send({ verb });
  }
}
