// Drawing on a canvas.

import { WHITE } from "./colours.js";
import { boxAround, overlap } from "./geometry.js";

const PIN_STEM_PX = 25;

/**
 * Clears a canvas and draws on it. Positions are in the map's metres, and sizes are in pixels.
 *
 * The view is the point `x`, `y` at the canvas's centre, and the `scale` in pixels per metre.
 */
export class Pen {
  constructor(canvas, { x, y, scale }, width = canvas.clientWidth, height = canvas.clientHeight) {
    Object.assign(this, { x, y, scale, width, height });
    this.box = boxAround([x, y], width / 2 / scale, height / 2 / scale);
    canvas.width = width * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    this.context = canvas.getContext("2d");
    this.context.scale(devicePixelRatio, devicePixelRatio);
    Object.assign(this.context, { lineJoin: "round", textAlign: "center", textBaseline: "middle" });
  }

  pixel(x, y) {
    return [
      this.width / 2 + (x - this.x) * this.scale,
      this.height / 2 - (y - this.y) * this.scale,
    ];
  }

  /** Draw lines. A `casing` is a colour that borders them, to set them off from the map. */
  lines(lines, { colour, width, dash = [], casing }) {
    if (casing) this.lines(lines, { colour: casing, width: width + 3 });
    const { context } = this;
    Object.assign(context, {
      strokeStyle: colour,
      lineWidth: width,
      lineCap: dash.length ? "butt" : "round",
    });
    context.setLineDash(dash);
    context.beginPath();
    for (const line of lines) {
      context.moveTo(...this.pixel(line[0], line[1]));
      for (let i = 2; i < line.length; i += 2) context.lineTo(...this.pixel(line[i], line[i + 1]));
    }
    context.stroke();
    context.setLineDash([]);
  }

  roads(roads, style) {
    const inView = roads.filter((road) => overlap(road.box, this.box)).map((road) => road.line);
    this.lines(inView, style);
  }

  disc(point, radius, { colour, edge = WHITE, edgeWidth = 1.2 }) {
    const { context } = this;
    Object.assign(context, { fillStyle: colour, strokeStyle: edge, lineWidth: edgeWidth });
    context.beginPath();
    context.arc(...this.pixel(...point), radius, 0, 2 * Math.PI);
    context.fill();
    context.stroke();
  }

  square(point, metres, colour) {
    const side = metres * this.scale;
    const [across, down] = this.pixel(...point);
    this.context.fillStyle = colour;
    this.context.fillRect(across - side / 2, down - side / 2, side, side);
  }

  /** Draw strokes that are in pixels from a point, turned anticlockwise by the angle. */
  symbol([x, y], strokes, style, angle = 0) {
    const cos = Math.cos(angle) / this.scale;
    const sin = Math.sin(angle) / this.scale;
    const place = (stroke) =>
      stroke.flatMap(([a, b]) => [x + a * cos - b * sin, y + a * sin + b * cos]);
    this.lines(strokes.map(place), { casing: WHITE, ...style });
  }

  textWidth(text, font) {
    this.context.font = font;
    return this.context.measureText(text).width;
  }

  /** Write text centred `lift` pixels above a point, turned anticlockwise by the angle. */
  text(point, text, { font, colour, halo, lift = 0 }, angle = 0) {
    const { context } = this;
    context.save();
    Object.assign(context, { font, fillStyle: colour, strokeStyle: halo, lineWidth: 3 });
    context.translate(...this.pixel(...point));
    context.rotate(-angle);
    if (halo) context.strokeText(text, 0, -lift);
    context.fillText(text, 0, -lift);
    context.restore();
  }

  /** Draw a badge on a stem that leans anticlockwise by the angle. */
  pin([x, y], text, colour, angle = 0) {
    const stem = PIN_STEM_PX / this.scale;
    const head = [x - stem * Math.sin(angle), y + stem * Math.cos(angle)];
    this.lines([[x, y, ...head]], { colour, width: 1.5 });
    this.disc([x, y], 3.5, { colour });
    this.badge(head, text, colour);
  }

  /** Draw a disc that bears a letter or a number. */
  badge(point, text, colour) {
    this.disc(point, 11, { colour, edgeWidth: 2 });
    this.text(point, text, { font: "700 12px system-ui, sans-serif", colour: WHITE, lift: -0.5 });
  }
}
