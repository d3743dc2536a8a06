// Loaded into a supervisor before its own code. See distortions.ts.
const { existsSync } = require('node:fs');
const { Socket } = require('node:net');
const { join } = require('node:path');

const { SIM_CLOCK_AHEAD_MS, SIM_UNREACHABLE } = process.env;
// The simulated IMEX is a Node program too.
delete process.env.NODE_OPTIONS;

const aheadMs = Number(SIM_CLOCK_AHEAD_MS);
const trueNow = Date.now;
Date.now = () => trueNow() + aheadMs;
globalThis.Date = new Proxy(Date, {
  construct: (TrueDate, given) => new TrueDate(...(given.length > 0 ? given : [Date.now()])),
});
Object.defineProperty(performance, 'timeOrigin', { value: performance.timeOrigin + aheadMs });

const { connect } = Socket.prototype;
Socket.prototype.connect = function (...given) {
  const [{ host }] = given.flat();
  return host && existsSync(join(SIM_UNREACHABLE, host)) ? this : connect.apply(this, given);
};
