import {
  callTool,
  figures,
  framed,
  gainPercent,
  heading,
  host,
  html,
  note,
  Plot,
  plain,
  price,
  problem,
  show,
  start,
  tone,
  when,
} from "./view.js";

/** @typedef {{time: string, ohlc: [number, number, number, number], volume?: number}} Candle */
/**
 * @typedef {object} History
 * @property {string} exchange
 * @property {string} tradingsymbol
 * @property {string} interval
 * @property {{first_candle_at: string, last_candle_at: string, high: number, low: number, close: number, change_percent?: number}} [summary]
 * @property {number} total_count
 * @property {string} [next_cursor]
 * @property {Candle[]} candles
 */

/** Each page is one call on the user's record and allowance, so none is fetched unasked. */
const PAGES_PER_CLICK = 4;

/** @param {History} history @returns {import("./view.js").Child[]} */
function draw(history) {
  const { exchange, tradingsymbol, interval, summary, total_count, candles } = history;
  const name = `${exchange}:${tradingsymbol}`;
  if (!summary || candles.length === 0) return [heading(name), note("There are no candles to draw.")];
  const range = [summary.first_candle_at, summary.last_candle_at].map((time) => when(time.slice(0, 10)));
  const change = summary.change_percent;
  return [
    heading(name, `${interval.replace(/\d+/, "$&-")} candles, ${[...new Set(range)].join(" to ")}`),
    figures(
      ["Last close", price(summary.close)],
      ["Change", html("span", { class: tone(change) }, gainPercent(change))],
      ["High", price(summary.high)],
      ["Low", price(summary.low)],
    ),
    candles.length < total_count && shortfall(history),
    plot(name, [...candles].reverse()),
  ];
}

/** @param {string} name @param {Candle[]} candles */
function plot(name, candles) {
  const area = new Plot(
    `Candles of ${name}`,
    candles.flatMap(({ ohlc }) => ohlc),
    plain,
  );
  const { x, width } = area.columns(candles.length);
  const thickness = Math.min(width * 0.7, 18);
  for (const [index, { time, ohlc, volume }] of candles.entries()) {
    const [open, high, low, close] = ohlc.map(area.y);
    const [middle, kind] = [x(index), tone(ohlc[3] - ohlc[0])];
    area.add("line", { class: `wick ${kind}`, x1: middle, x2: middle, y1: high, y2: low });
    const body = { y: Math.min(open, close), height: Math.max(Math.abs(open - close), 1) };
    area.add("rect", { class: `candle ${kind}`, x: middle - thickness / 2, width: thickness, ...body });
    const prices = ["Open", "High", "Low", "Close"].map((label, at) => `${label} ${price(ohlc[at])}`);
    const traded = volume === undefined ? [] : [`Volume ${plain(volume)}`];
    area.explain(middle, width, [when(time), ...prices, ...traded].join("\n"));
  }
  area.labelAxis(candles.map(({ time }, index) => [x(index), when(time).replace(/ \d{4},/, ",")]));
  return area.element;
}

/** @param {History} history */
function shortfall(history) {
  const count = `${history.candles.length} of ${plain(history.total_count)}`;
  const text = `The chart has the last ${count} candles. The figures cover all.`;
  const button = html("button", {}, "Load more");
  button.addEventListener("click", () => {
    button.setAttribute("disabled", "");
    loadMore(history).catch((error) => button.replaceWith(problem(error)));
  });
  return html("div", { class: "warning" }, text, host.canCallTools && Boolean(history.next_cursor) && button);
}

/** @param {History} history */
async function loadMore({ candles, next_cursor: cursor }) {
  for (let pages = 1; ; pages++) {
    /** @type {import("./view.js").Envelope<History>} */
    const page = await callTool("get_historical", { ...host.toolInput, cursor, limit: 100 });
    [candles, cursor] = [candles.concat(page.data.candles), page.data.next_cursor];
    if (!cursor || pages === PAGES_PER_CLICK)
      return show(() => framed({ ...page, data: { ...page.data, candles } }, draw));
  }
}

start(draw);
