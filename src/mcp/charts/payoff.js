import {
  compact,
  figures,
  gain,
  heading,
  html,
  note,
  Plot,
  plain,
  price,
  rupees,
  scale,
  start,
  svg,
  ticks,
  when,
} from "./view.js";

/** @typedef {{price: number, pnl: number}} Point */
/** @typedef {{tradingsymbol: string, transaction_type: string, quantity: number, price: number}} Leg */
/** @typedef {{expiry?: string, worst_pnl?: number, loss_is_unbounded: boolean, best_pnl?: number, profit_is_unbounded: boolean, breakevens: number[], payoff: Point[]}} AtExpiry */
/** @typedef {{underlying: string, spot_price?: number, legs: Leg[], at_expiry?: AtExpiry, margin?: {required_margin: number, authoritative: boolean}}} Analysis */

/** @param {Analysis} analysis */
function draw({ underlying, spot_price, legs, at_expiry, margin }) {
  const title = `${underlying} payoff`;
  const terms = legs.map((leg) =>
    note(`${leg.transaction_type} ${plain(leg.quantity)} ${leg.tradingsymbol} at ${price(leg.price)}`),
  );
  if (!at_expiry) return [heading(title), ...terms];
  const { expiry, best_pnl, profit_is_unbounded, worst_pnl, loss_is_unbounded, breakevens, payoff } =
    at_expiry;
  return [
    heading(title, expiry ? `at expiry on ${when(expiry)}, before charges` : "before charges"),
    figures(
      ["Best case", profit_is_unbounded ? html("span", { class: "up" }, "Unlimited profit") : gain(best_pnl)],
      ["Worst case", loss_is_unbounded ? html("span", { class: "down" }, "Unlimited loss") : gain(worst_pnl)],
      ["Breakeven", breakevens.map(price).join(" · ") || "None"],
      [margin?.authoritative === false ? "Margin, estimated" : "Margin", rupees(margin?.required_margin)],
    ),
    spot_price === undefined
      ? note("There is no spot price to draw around.")
      : plot(payoff, breakevens, spot_price),
    ...terms,
  ];
}

/** The part of the line around its bends, its breakevens and the spot. @type {(payoff: Point[], breakevens: number[], spot: number) => Point[]} */
function nearTheAction(payoff, breakevens, spot) {
  /** @type {(from: Point, to: Point, at: number) => number} */
  const between = (from, to, at) => scale(from.price, to.price, from.pnl, to.pnl)(at);
  const bends = payoff
    .slice(1, -1)
    .filter(
      (point, index) => Math.abs(between(payoff[index], payoff[index + 2], point.price) - point.pnl) > 0.02,
    );
  const wanted = [spot, ...breakevens, ...bends.map((point) => point.price)];
  const margin = Math.max((Math.max(...wanted) - Math.min(...wanted)) / 2, spot / 50);
  const line = [...payoff, ...breakevens.map((at) => ({ price: at, pnl: 0 }))].sort(
    (a, b) => a.price - b.price,
  );
  const low = Math.max(Math.min(...wanted) - margin, line[0].price);
  const high = Math.min(Math.max(...wanted) + margin, line[line.length - 1].price);
  /** @param {number} at */
  const pointAt = (at) => {
    const next = Math.max(
      line.findIndex((point) => point.price >= at),
      1,
    );
    return { price: at, pnl: between(line[next - 1], line[next], at) };
  };
  return [pointAt(low), ...line.filter((point) => low < point.price && point.price < high), pointAt(high)];
}

/** @param {Point[]} payoff @param {number[]} breakevens @param {number} spot */
function plot(payoff, breakevens, spot) {
  const line = nearTheAction(payoff, breakevens, spot);
  const [low, high] = [line[0].price, line[line.length - 1].price];
  const area = new Plot("P&L in rupees by the price at expiry", [0, ...line.map(({ pnl }) => pnl)], compact);
  const [x, zero] = [scale(low, high, area.left, area.right), area.y(0)];
  /** @param {(pnl: number) => number} limit */
  const through = (limit) => line.map((point) => `${x(point.price)},${area.y(limit(point.pnl))}`).join(" ");
  for (const [kind, limit] of Object.entries({ up: Math.max, down: Math.min })) {
    const points = `${x(low)},${zero} ${through((pnl) => limit(pnl, 0))} ${x(high)},${zero}`;
    area.add("polygon", { class: `shade ${kind}`, points });
  }
  area.add("polyline", { class: "curve", points: through((pnl) => pnl) });
  area.mark(x(spot), `Spot ${price(spot)}`);
  for (const at of breakevens) {
    area.add(
      "circle",
      { class: "breakeven", cx: x(at), cy: zero, r: 4 },
      svg("title", {}, `Breakeven ${price(at)}`),
    );
  }
  area.labelAxis(
    ticks(low, high, 8)
      .filter((at) => at >= low)
      .map((at) => [x(at), plain(at)]),
  );
  return area.element;
}

start(draw);
