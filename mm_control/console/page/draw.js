// Drawing one sensor's readings on its canvas.

const KEPT = 100; // readings: about ten seconds
const COLOURS = ["#6cb2ff", "#f0a040", "#5fd38a", "#ff8fb3", "#c3a1ff", "#ffe066"];

export class Sketch {
  constructor(canvas) {
    this.canvas = canvas;
    this.pen = canvas.getContext("2d");
    this.past = [];
  }

  draw({ picture, column, curve, lines }) {
    if (picture) return this.picture(picture);
    this.pen.clearRect(0, 0, this.canvas.width, this.canvas.height);
    if (curve) return this.plot([curve], curve.length);
    if (!column && !lines) return;
    this.past = [...this.past.slice(1 - KEPT), column ?? lines];
    if (column) this.spectrogram();
    else this.plot(lines.map((_, at) => this.past.map((values) => values[at])), KEPT);
  }

  picture(source) {
    const image = new Image();
    image.onload = () => {
      const { width, height } = this.canvas;
      const scale = Math.min(width / image.width, height / image.height);
      const [across, down] = [scale * image.width, scale * image.height];
      this.pen.imageSmoothingEnabled = scale < 2;
      this.pen.drawImage(image, (width - across) / 2, (height - down) / 2, across, down);
    };
    image.src = source;
  }

  spectrogram() {
    const share = scaled(this.past.flat());
    const [across, down] = [this.canvas.width / KEPT, this.canvas.height / this.past[0].length];
    this.past.forEach((column, at) => {
      const x = (KEPT - this.past.length + at) * across;
      column.forEach((level, band) => {
        this.pen.fillStyle = `hsl(${260 - 210 * share(level)} 75% ${8 + 57 * share(level)}%)`;
        this.pen.fillRect(x, this.canvas.height - (band + 1) * down, across + 1, down + 1);
      });
    });
  }

  // Each line has a scale of its own, since their units may differ.
  plot(lines, length) {
    const { width, height } = this.canvas;
    const lane = height / lines.length;
    this.pen.lineWidth = 1.5;
    lines.forEach((values, row) => {
      const share = scaled(values);
      this.pen.beginPath();
      values.forEach((value, at) => {
        const x = ((length - values.length + at) / (length - 1)) * width;
        this.pen.lineTo(x, lane * (row + 0.9 - 0.8 * share(value)));
      });
      this.pen.strokeStyle = COLOURS[row % COLOURS.length];
      this.pen.stroke();
    });
  }
}

function scaled(values) {
  const [low, high] = [Math.min(...values), Math.max(...values)];
  return (value) => (high > low ? (value - low) / (high - low) : 0.5);
}
