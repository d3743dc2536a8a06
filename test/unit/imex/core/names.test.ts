import assert from 'node:assert/strict';
import { fc } from '../../../property/runs.ts';
import { test } from 'node:test';
import { withSlotLines, domainScope, slotNames } from '../../../../src/imex/core/names.ts';

const NAMES = slotNames(2, '4bcd');
const OURS = '10.0.0.1\tcompute-domain-daemon-4bcd-0000\n127.0.0.2\tcompute-domain-daemon-4bcd-0001\n';
const write = (hosts) => withSlotLines(hosts, NAMES, new Map([[NAMES[0], '10.0.0.1']]));

test('the scope is the FNV-1a hash in the alphabet of the driver', () => {
  // The published hashes of "a" and "foobar" are 3826002220 and 3214735720.
  assert.equal(domainScope('a'), '7d6b446664');
  assert.equal(domainScope('foobar'), '7658c79c64');
  assert.deepEqual(slotNames(2), ['compute-domain-daemon-0000', 'compute-domain-daemon-0001']);
});

test('every slot gets one line, and an empty one resolves locally', () => {
  assert.equal(write('127.0.0.1 localhost'), `127.0.0.1 localhost\n${OURS}`);
  assert.equal(write(''), OURS);
});

test("duplicates and other domains' names go, and all else stays byte for byte", () => {
  const others = '# compute-domain-daemon-0000\r\n\n10.0.0.9   compute-domain-daemon-x7k2p # the pod\n';
  const stale = `10.0.0.5 ${NAMES[0]}\n10.0.0.6 COMPUTE-DOMAIN-DAEMON-0001\r\n10.0.0.7 compute-domain-daemon-99-0000\n`;
  assert.equal(write(`${OURS}${others}${stale}`), `${others}${OURS}`);
});

test("a line that has somebody else's name beside ours keeps that name", () => {
  assert.equal(write(`10.0.0.5 ${NAMES[1]} login # note\n`), `10.0.0.5\tlogin # note\n${OURS}`);
});

test('writing again changes nothing, and taking our lines out gives the file back', () => {
  const file = fc.array(fc.string()).map((lines) => lines.map((line) => `${line}\n`).join(''));
  fc.assert(
    fc.property(file, (hosts) => {
      assert.equal(write(write(hosts)), write(hosts));
      assert.equal(withSlotLines(write(hosts), [], new Map()), hosts);
    }),
  );
});
