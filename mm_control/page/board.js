// The board: one canvas of text and cameras, shown on the page and inside the headset alike.

const COLOURS = {
  text: "#e8edf4",
  quiet: "#a3b0c4",
  good: "#5fd38d",
  warning: "#ffc857",
  recording: "#ff6b6b",
  board: "#182130",
};
const MARGIN = 28;
const REDRAW = 40; // milliseconds. A timer, since the window gets no animation frames during VR.

export class Board {
  version = 0; // counts the drawings
  #content = {};
  #pictures = [];
  #timer = null;
  #pen;

  constructor(canvas) {
    this.canvas = canvas;
    this.#pen = canvas.getContext("2d", { alpha: false });
  }

  show(content) {
    if (JSON.stringify(content) === JSON.stringify(this.#content)) return;
    this.#content = content;
    const { title, aside, headline, lines = [], notice, hint } = content;
    // For screen readers.
    this.canvas.textContent = [title, aside, headline, ...lines, notice, hint].join("\n");
    this.#schedule();
  }

  // One byte for the camera's number, then a JPEG.
  async takePicture(data) {
    const number = new Uint8Array(data)[0];
    const picture = await createImageBitmap(new Blob([data.slice(1)]));
    this.#pictures[number]?.close();
    this.#pictures[number] = picture;
    this.#schedule();
  }

  #schedule() {
    this.#timer ??= setTimeout(() => this.#draw(), REDRAW);
  }

  #draw() {
    const { title, tone, aside, asideTone, headline, lines, cameras, notice, hint } = this.#content;
    const { width, height } = this.canvas;
    const full = width - 2 * MARGIN;
    this.#pen.fillStyle = COLOURS.board;
    this.#pen.fillRect(0, 0, width, height);
    this.#write(title, MARGIN, 56, 34, tone, 0.68 * full);
    this.#write(aside, width - MARGIN, 56, 24, asideTone || "quiet", 0.3 * full, "right");
    this.#write(headline, width / 2, 200, 56, "text", full, "center");
    lines?.forEach((line, at) => {
      this.#write(line, width / 2, 290 + 44 * at, 28, at ? "quiet" : "text", full, "center");
    });
    if (cameras?.length) this.#drawCameras(cameras, MARGIN, 84, full, 400);
    const gist = notice?.match(/^Warning.*/m)?.[0] ?? notice?.split("\n")[0];
    this.#write(gist, MARGIN, height - 76, 26, "warning", full);
    this.#write(hint, MARGIN, height - MARGIN, 26, "quiet", full);
    this.#timer = null;
    this.version++;
  }

  #drawCameras(cameras, left, top, width, height) {
    const rows = Math.ceil(Math.sqrt(cameras.length / 3));
    const columns = Math.ceil(cameras.length / rows);
    const [cellWidth, cellHeight] = [width / columns, height / rows];
    cameras.forEach(({ name, live }, at) => {
      const x = left + cellWidth * ((at % columns) + 0.5);
      const y = top + cellHeight * (Math.floor(at / columns) + 0.5);
      const picture = live && this.#pictures[at]; // an old one would pass for the present
      if (!picture) return this.#write(`${name}: no picture`, x, y, 26, "warning", cellWidth, "center");
      const zoom = Math.min((cellWidth - 8) / picture.width, (cellHeight - 32) / picture.height);
      const [w, h] = [zoom * picture.width, zoom * picture.height];
      this.#pen.drawImage(picture, x - w / 2, y - h / 2 - 14, w, h);
      this.#write(name, x, y + h / 2 + 12, 22, "quiet", cellWidth, "center");
    });
  }

  // Text that is too long is made smaller, and then narrower.
  #write(text, x, y, size, tone, room, align = "left") {
    if (!text) return;
    const pen = this.#pen;
    pen.font = `${size}px system-ui, sans-serif`;
    const fitting = Math.max(Math.min(size, (size * room) / pen.measureText(text).width), 16);
    pen.font = `${fitting}px system-ui, sans-serif`;
    pen.fillStyle = COLOURS[tone];
    pen.textAlign = align;
    pen.fillText(text, x, y, room);
  }
}
