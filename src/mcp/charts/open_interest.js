import { compact, figures, heading, html, note, Plot, plain, price, scale, start, when } from "./view.js";

/** @typedef {{strike: number, call?: {oi?: number}, put?: {oi?: number}}} Strike */
/**
 * @typedef {object} Chain
 * @property {string} underlying
 * @property {string} expiry
 * @property {{tradingsymbol: string, last_price: number}} [reference]
 * @property {{strikes_counted: number, strikes_listed: number, put_call_ratio?: number, max_pain?: number}} [summary]
 * @property {Strike[]} strikes
 */

const SIDES = /** @type {const} */ ([
  { side: "call", label: "Calls", kind: "first" },
  { side: "put", label: "Puts", kind: "second" },
]);

/** @param {Chain} chain */
function draw({ underlying, expiry, reference, summary, strikes }) {
  const known = strikes.flatMap(({ call, put }) => [call?.oi, put?.oi]).filter((oi) => oi !== undefined);
  const keys = SIDES.map(({ label, kind }) => html("span", {}, html("i", { class: `key ${kind}` }), label));
  return [
    heading(`${underlying} open interest`, `expiry ${when(expiry)}`),
    figures(
      [reference?.tradingsymbol ?? underlying, price(reference?.last_price)],
      ["Put-call ratio", price(summary?.put_call_ratio)],
      ["Max pain", plain(summary?.max_pain)],
    ),
    ...(known.length === 0
      ? [note("The broker gave no open interest.")]
      : [plot(strikes, known, reference?.last_price), html("p", { class: "legend" }, ...keys)]),
    summary &&
      note(`The ratio and max pain count ${summary.strikes_counted} of ${summary.strikes_listed} strikes.`),
  ];
}

/** @param {Strike[]} strikes @param {number[]} known @param {number} [lastPrice] */
function plot(strikes, known, lastPrice) {
  const area = new Plot("Open interest by strike", [0, ...known], compact);
  const { x, width } = area.columns(strikes.length);
  const thickness = Math.min(width * 0.38, 24);
  for (const [index, line] of strikes.entries()) {
    for (const [place, { side, kind }] of SIDES.entries()) {
      const [left, oi] = [x(index) + (place - 1) * thickness, line[side]?.oi];
      if (oi === undefined) {
        area.add(
          "text",
          { x: left + thickness / 2, y: area.bottom - 4, "text-anchor": "middle" },
          line[side] ? "?" : "–",
        );
      } else {
        area.add("rect", {
          class: kind,
          x: left,
          width: thickness,
          y: area.y(oi),
          height: area.bottom - area.y(oi),
        });
      }
    }
    const sides = SIDES.map(
      ({ side, label }) => `${label} ${line[side] ? plain(line[side].oi) : "not listed"}`,
    );
    area.explain(x(index), width, [`Strike ${plain(line.strike)}`, ...sides].join("\n"));
  }
  area.labelAxis(strikes.map(({ strike }, index) => [x(index), plain(strike)]));
  const above = strikes.findIndex(({ strike }) => lastPrice !== undefined && strike >= lastPrice);
  if (lastPrice !== undefined && above > 0) {
    const between = scale(strikes[above - 1].strike, strikes[above].strike, x(above - 1), x(above));
    area.mark(between(lastPrice), price(lastPrice));
  }
  return area.element;
}

start(draw);
