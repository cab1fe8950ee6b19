/** Ordinary 2-D charts, by plotly. It is large, so it is fetched only when a chart has something to show. */

import { h } from "../dom.js";
import { FONT, INK } from "./colours.js";

/** @typedef {{traces: object[], x: object, y: object, layout?: object}} Figure */
/**
 * @typedef {object} Plotly
 * @property {(element: HTMLElement, traces: object[], layout: object, config: object) => Promise<void>} react
 * @property {(element: HTMLElement) => void} purge
 */

const REST_MS = 1900; // a redraw blocks the page for tens of milliseconds
const page = /** @type {{Plotly?: Plotly}} */ (globalThis);
/** @type {Promise<Plotly> | null} */
let loading = null;

/** A report carries plotly within it. */
function library() {
  loading ??= new Promise((resolve, reject) => {
    const loaded = () => resolve(/** @type {Plotly} */ (page.Plotly));
    const failed = () => {
      loading = null;
      reject(new Error("plotly could not be fetched"));
    };
    if (page.Plotly) loaded();
    else {
      const script = h("script", { src: "console/plotly.min.js", onload: loaded, onerror: failed });
      // The canvases get their first frames before the page is busy with it.
      setTimeout(() => document.head.append(script), 300);
    }
  });
  return loading;
}

export class Chart {
  element = h("div", "chart");
  /** @type {(() => Figure) | null} */
  #figure = null;
  #timer = 0;
  #frame = 0;
  #drawnAt = Number.NEGATIVE_INFINITY;
  #signal;

  /** @param {AbortSignal} signal */
  constructor(signal) {
    this.#signal = signal;
    const observer = new ResizeObserver(() => this.#schedule(0));
    observer.observe(this.element);
    signal.addEventListener("abort", () => {
      observer.disconnect();
      clearTimeout(this.#timer);
      page.Plotly?.purge(this.element);
    });
  }

  /** @param {(() => Figure) | null} figure called only if it comes to be drawn */
  show(figure) {
    if (!this.#figure) this.#drawnAt = Number.NEGATIVE_INFINITY;
    this.#figure = figure;
    this.#schedule(Math.max(0, this.#drawnAt + REST_MS - performance.now()));
  }

  /** @param {number} delayMs */
  #schedule(delayMs) {
    clearTimeout(this.#timer);
    if (!this.#figure) return;
    this.#timer = setTimeout(async () => {
      const plotly = await library();
      cancelAnimationFrame(this.#frame);
      this.#frame = requestAnimationFrame(() => this.#draw(plotly));
    }, delayMs);
  }

  /** @param {Plotly} plotly */
  #draw(plotly) {
    const { clientWidth: width, clientHeight: height } = this.element;
    if (!this.#figure || this.#signal.aborted || !width || !height) return;
    this.#drawnAt = performance.now();
    const { traces, x, y, layout } = this.#figure();
    const rem = Number.parseFloat(getComputedStyle(document.documentElement).fontSize);
    const font = { family: FONT, size: 0.82 * rem, color: INK.muted };
    const themed = {
      width,
      height,
      font,
      margin: { l: 4.4 * rem, r: 1.2 * rem, t: 0.7 * rem, b: 3 * rem },
      paper_bgcolor: "transparent",
      plot_bgcolor: INK.well,
      showlegend: false,
      hoverlabel: { bgcolor: INK.well, bordercolor: INK.rule, font: { ...font, color: INK.bright } },
      uirevision: "keep the user's zoom",
      template: {
        data: { scatter: [{ line: { width: rem / 12 } }] },
        layout: { xaxis: axisTheme(font), yaxis: axisTheme(font) },
      },
      xaxis: x,
      yaxis: y,
      ...layout,
    };
    plotly.react(this.element, traces, themed, { displayModeBar: false, showTips: false });
  }
}

/** @param {object} font */
function axisTheme(font) {
  return {
    title: { font },
    gridcolor: INK.grid,
    linecolor: INK.rule,
    mirror: true,
    showline: true,
    zeroline: false,
    ticks: "outside",
    ticklen: 3,
  };
}

/**
 * A labelled line across a chart.
 * @param {number} x
 * @param {string} colour
 * @param {string} text
 */
export function verticalMark(x, colour, text = "") {
  const label = {
    text,
    textposition: "end",
    textangle: 0,
    xanchor: "left",
    padding: 1,
    yanchor: "top",
    font: { color: colour },
  };
  return {
    type: "line",
    layer: "between",
    x0: x,
    x1: x,
    yref: "paper",
    y0: 0,
    y1: 1,
    line: { color: colour, width: 1, dash: "dot" },
    label,
  };
}
