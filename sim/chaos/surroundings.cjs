// Loaded into each supervisor of a chaos run, since a clock or a route of its own would otherwise need root.
// CHAOS_SURROUNDINGS names a file that says how far its wall clock is off, and which addresses it cannot reach.
const { readFileSync } = require('node:fs');
const { Socket } = require('node:net');

const read = () => JSON.parse(readFileSync(process.env.CHAOS_SURROUNDINGS, 'utf8'));

// IMEX inherits the variables, and the times in its journal must stay true.
if (process.argv.includes('run')) {
  let surroundings = read();
  setInterval(() => (surroundings = read()), 250).unref();

  const { now } = Date;
  Date.now = () => now() + surroundings.clockAheadMs;
  globalThis.Date = new Proxy(Date, {
    construct: (target, given, subclass) =>
      Reflect.construct(target, given.length > 0 ? given : [Date.now()], subclass),
  });

  const { connect } = Socket.prototype;
  Socket.prototype.connect = function (...given) {
    const [first, second] = given.flat();
    if (!surroundings.unreachable.includes(first?.host ?? second)) return connect.apply(this, given);
    this.connecting = true;
    return this;
  };
}
