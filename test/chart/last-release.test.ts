// From the chart of 0.2.0, which needed MutatingAdmissionPolicy, to this one and back.
import assert from 'node:assert/strict';
import { join } from 'node:path';
import { test } from 'node:test';
import { startControlPlane } from '../../sim/control-plane/control-plane.ts';
import { containerOf, daemonSet, variablesOf } from '../cluster/deploy/driver-objects.ts';
import { documented, IMAGE, WITH_POLICIES } from '../cluster/deploy/operator-shell.ts';
import { admit, DAEMON_SETS, runUpdateJob, untilImage } from './driver.ts';
import { openHelm, RELEASE } from './helm.ts';
import { lacksLastRelease, unpackLastRelease } from './last-release.ts';

const OLD_IMAGE = IMAGE.replace(/1\.2\.3$/, '0.2.0');
const VALUES = {
  image: OLD_IMAGE,
  settings: { DEAD_MEMBER_TIMEOUT: '90s' },
  resources: { limits: { memory: '200Mi' } },
  monitoring: { runbookUrl: 'docs/runbook.md' },
  readers: { namespaces: ['default'] },
};

test(
  "an upgrade keeps the old values, and gives a busy domain's next pods the image with its probes",
  { skip: lacksLastRelease },
  async (t) => {
    const [helm, release, plane] = await Promise.all([
      openHelm(4),
      unpackLastRelease(),
      startControlPlane({ apiServerFlags: WITH_POLICIES }),
    ]);
    t.after(() => plane.stop());
    await helm.run(['install', RELEASE, join(release, 'deploy')], { plane, values: VALUES });
    await untilImage(plane, OLD_IMAGE);
    const path = `${DAEMON_SETS}/${(await plane.request('POST', DAEMON_SETS, daemonSet('busy'))).metadata.name}`;
    await plane.request('PATCH', `${path}/status`, {
      status: { desiredNumberScheduled: 2, currentNumberScheduled: 2 },
    });

    await assert.rejects(helm.run(['upgrade', RELEASE, './deploy', '--reuse-values'], { plane }), {
      stderr: /use --reset-then-reuse-values/,
    });
    await helm.shell(plane, documented('--reset-then-reuse-values --set image'));
    await untilImage(plane, IMAGE);
    await runUpdateJob(plane);
    const busy = await plane.request('GET', path);
    assert.deepEqual(busy.spec.updateStrategy, { type: 'OnDelete' });
    assert.deepEqual(containerOf(busy), containerOf(await admit(plane)));
    assert.match(containerOf(busy).livenessProbe.exec.command.at(-1), /--live/);
    assert.deepEqual(
      [variablesOf(busy).DEAD_MEMBER_TIMEOUT, containerOf(busy).resources.limits],
      ['90s', { memory: '200Mi' }],
    );

    // The domain now names the priority class, which 0.2.0 does not have.
    await helm.run(['rollback', RELEASE, '1'], { plane });
    await untilImage(plane, OLD_IMAGE);
    await plane.kubectl(['get', 'priorityclass', busy.spec.template.spec.priorityClassName]);
  },
);
