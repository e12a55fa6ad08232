// What is seen in the headset: a floor, the board, and the hands with the trail being recorded.

const VERTEX = `
  attribute vec3 place;
  attribute vec2 corner;
  uniform mat4 projection, view;
  uniform float size;
  varying vec2 spot;
  void main() {
    gl_Position = projection * view * vec4(place, 1);
    gl_PointSize = size / gl_Position.w;
    spot = corner;
  }`;
const FRAGMENT = `
  precision mediump float;
  uniform sampler2D board;
  uniform vec4 colour;
  uniform bool dots;
  varying vec2 spot;
  void main() {
    if (dots && length(gl_PointCoord - 0.5) > 0.5) discard;
    gl_FragColor = colour.a > 0.0 ? colour : texture2D(board, spot);
  }`;
const DISTANCE = 1.5; // metres to the board
const HALF_WIDTH = 0.7;
const FREE_TURN = 0.6; // radians that the head may turn before the board comes along
const FREE_STEP = 0.3; // the same in metres
const TRAIL = 3 * 2000; // numbers
const [FLOOR, HAND, RECORDED, TEXTURED] = [
  [0.2, 0.25, 0.33, 1],
  [0.37, 0.83, 0.55, 1],
  [1, 0.42, 0.42, 1],
  [0, 0, 0, 0],
];
const GRID = [-4, -3, -2, -1, 0, 1, 2, 3, 4].flatMap((n) => [n, 0, -4, n, 0, 4, -4, 0, n, 4, 0, n]);

export class Scene {
  #gl;
  #layer;
  #board;
  #uniforms = {};
  #shown = -1; // the board's version in the texture
  #anchor = null; // x, y, z and yaw of the head that the board stands before
  #trail = [];
  #wasRecording = false;

  constructor(gl, layer, board) {
    [this.#gl, this.#layer, this.#board] = [gl, layer, board];
    const program = gl.createProgram();
    for (const [kind, source] of [
      [gl.VERTEX_SHADER, VERTEX],
      [gl.FRAGMENT_SHADER, FRAGMENT],
    ]) {
      const shader = gl.createShader(kind);
      gl.shaderSource(shader, source);
      gl.compileShader(shader);
      gl.attachShader(program, shader);
    }
    gl.bindAttribLocation(program, 0, "place");
    gl.bindAttribLocation(program, 1, "corner");
    gl.linkProgram(program);
    gl.useProgram(program);
    for (const name of ["projection", "view", "size", "colour", "dots"]) {
      this.#uniforms[name] = gl.getUniformLocation(program, name);
    }
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array([0, 0, 1, 0, 0, 1, 1, 1]), gl.STATIC_DRAW);
    gl.vertexAttribPointer(1, 2, gl.FLOAT, false, 0, 0);
    gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
    gl.vertexAttribPointer(0, 3, gl.FLOAT, false, 0, 0);
    gl.enableVertexAttribArray(0);
    gl.bindTexture(gl.TEXTURE_2D, gl.createTexture());
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_MIN_FILTER, gl.LINEAR);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_S, gl.CLAMP_TO_EDGE);
    gl.texParameteri(gl.TEXTURE_2D, gl.TEXTURE_WRAP_T, gl.CLAMP_TO_EDGE);
  }

  draw(viewer, handPoses, isRecording) {
    const gl = this.#gl;
    const hands = handPoses.filter(Boolean).flatMap((pose) => pose.slice(0, 3));
    if (isRecording) this.#trail = [...(this.#wasRecording ? this.#trail : []), ...hands].slice(-TRAIL);
    this.#wasRecording = isRecording;
    if (this.#shown !== this.#board.version) {
      this.#shown = this.#board.version;
      gl.texImage2D(gl.TEXTURE_2D, 0, gl.RGBA, gl.RGBA, gl.UNSIGNED_BYTE, this.#board.canvas);
    }
    const corners = this.#placeBoard(viewer.transform.matrix);
    gl.bindFramebuffer(gl.FRAMEBUFFER, this.#layer.framebuffer);
    gl.clearColor(0.05, 0.07, 0.09, 1);
    gl.clear(gl.COLOR_BUFFER_BIT);
    for (const view of viewer.views) {
      const { x, y, width, height } = this.#layer.getViewport(view);
      if (!width) continue;
      gl.viewport(x, y, width, height);
      gl.uniformMatrix4fv(this.#uniforms.projection, false, view.projectionMatrix);
      gl.uniformMatrix4fv(this.#uniforms.view, false, view.transform.inverse.matrix);
      this.#shape(gl.LINES, GRID, FLOOR);
      gl.enableVertexAttribArray(1);
      this.#shape(gl.TRIANGLE_STRIP, corners, TEXTURED);
      gl.disableVertexAttribArray(1);
      this.#shape(gl.POINTS, this.#trail, isRecording ? RECORDED : FLOOR, 0.004 * height);
      this.#shape(gl.POINTS, hands, isRecording ? RECORDED : HAND, 0.02 * height);
    }
  }

  #shape(kind, places, colour, size = 0) {
    const gl = this.#gl;
    if (!places.length) return;
    gl.uniform4fv(this.#uniforms.colour, colour);
    gl.uniform1f(this.#uniforms.size, size);
    gl.uniform1i(this.#uniforms.dots, size > 0);
    gl.bufferData(gl.ARRAY_BUFFER, new Float32Array(places), gl.STREAM_DRAW);
    gl.drawArrays(kind, 0, places.length / 3);
  }

  // The board stays put, which is easy on the eyes, but is dragged along by a head that leaves it.
  #placeBoard(head) {
    const now = [head[12], head[13], head[14], Math.atan2(-head[2], head[0])];
    this.#anchor = now.map((value, at) => {
      const lag = (this.#anchor?.[at] ?? value) - value;
      const [off, free] = at < 3 ? [lag, FREE_STEP] : [Math.atan2(Math.sin(lag), Math.cos(lag)), FREE_TURN];
      return value + Math.max(-free, Math.min(off, free));
    });
    const [x, y, z, yaw] = this.#anchor;
    const [sin, cos] = [Math.sin(yaw), Math.cos(yaw)];
    const halfHeight = (HALF_WIDTH * this.#board.canvas.height) / this.#board.canvas.width;
    return [halfHeight, -halfHeight].flatMap((up) =>
      [-HALF_WIDTH, HALF_WIDTH].flatMap((right) => [
        x - DISTANCE * sin + right * cos,
        y + up,
        z - DISTANCE * cos - right * sin,
      ]),
    );
  }
}
