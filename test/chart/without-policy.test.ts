// A cluster that serves no MutatingAdmissionPolicy, as Kubernetes 1.34 does unless it is told to.
import assert from 'node:assert/strict';
import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { after, before, test } from 'node:test';
import { stringify } from 'yaml';
import { startControlPlane } from '../../sim/control-plane/control-plane.ts';
import { DRIVER_NAMESPACE, SERVICE_ACCOUNT } from '../../sim/control-plane/driver.ts';
import { until } from '../../sim/until.ts';
import { controller, STOCK_IMAGE } from '../cluster/deploy/driver-objects.ts';
import { APPS, documented, IMAGE } from '../cluster/deploy/operator-shell.ts';
import { openHelm } from './helm.ts';

const helms = [await openHelm(4), await openHelm(3)];
let plane, driverChart;

before(async () => {
  plane = await startControlPlane();
  driverChart = join(plane.folder, 'driver');
  mkdirSync(join(driverChart, 'templates'), { recursive: true });
  writeFileSync(join(driverChart, 'Chart.yaml'), stringify({ apiVersion: 'v2', name: 'driver', version: '1.0.0' }));
  writeFileSync(join(driverChart, 'templates/controller.yaml'), stringify(controller()));
});
after(() => plane?.stop());

async function imageName() {
  const { spec } = await plane.request('GET', `${APPS}/deployments/${controller().metadata.name}`);
  return spec.template.spec.containers[0].env.find(({ name }) => name === 'IMAGE_NAME').value;
}

for (const helm of helms) {
  test(`Helm ${helm.major} installs nothing, and names the post-renderer`, async () => {
    const stderr = /\(v1\.34.*serves no MutatingAdmissionPolicy.*post-render\.sh.*policy\.enabled=false/;
    await assert.rejects(helm.apply(plane), { stderr });
    assert.equal((await helm.run(['list', '--short'], { plane })).stdout, '');
  });

  test(`under Helm ${helm.major} the post-renderer sets the image with no complaint, and a rollback undoes it`, async () => {
    await helm.run(['install', 'driver', driverChart], { plane });
    const env = { RELEASE: 'driver', CHART: driverChart, CHART_VERSION: '1.0.0' };
    const { stderr } = await helm.shell(plane, documented(`# Helm ${helm.major}`), env);
    assert.deepEqual([await imageName(), stderr], [IMAGE, '']);
    await helm.run(['rollback', 'driver'], { plane });
    assert.equal(await imageName(), STOCK_IMAGE);
    await helm.run(['uninstall', 'driver'], { plane });
  });
}

test("without its policy the chart installs the rest, and gives the driver's account the optional rights", async () => {
  const { stdout } = await helms[0].apply(plane, { policy: { enabled: false } });
  assert.match(stdout, /does not set the daemon's image/);
  const account = `--as=system:serviceaccount:${DRIVER_NAMESPACE}:${SERVICE_ACCOUNT}`;
  await until(() => plane.kubectl(['auth', 'can-i', 'create', 'events', '-n', DRIVER_NAMESPACE, account]), 'the role');
  await plane.request('GET', `${APPS}/daemonsets/compute-domain-daemon-pre-pull`);
});
