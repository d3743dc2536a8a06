import type { Measure, Measurement } from '../core/model/measurement.ts';
import type { NodeView } from '../core/model/node-view.ts';
import type { Metrics } from './metrics.ts';

/** About half an hour of an idle daemon. */
const LONGEST_BACKLOG = 1000;

/** Metrics whose library is loaded at the first scrape, so that it costs a start nothing. No measurement is lost. */
export class LazyMetrics {
  readonly #backlog: Measurement[] = [];
  #loading: Promise<Metrics> | undefined;
  #metrics: Metrics | undefined;

  readonly measure: Measure = (measurement) => {
    if (this.#metrics) this.#metrics.measure(measurement);
    else if (this.#backlog.push(measurement) > LONGEST_BACKLOG) void this.#load();
  };

  async render(view: NodeView): Promise<{ type: string; body: string }> {
    return (await this.#load()).render(view);
  }

  #load(): Promise<Metrics> {
    this.#loading ??= import('./metrics.ts').then(({ createMetrics }) => {
      this.#metrics = createMetrics();
      for (const measurement of this.#backlog.splice(0)) this.#metrics.measure(measurement);
      return this.#metrics;
    });
    return this.#loading;
  }
}
