import { after, describe } from 'node:test';
import { bootHead } from './machine.ts';
import { serviceSteps } from './service.ts';
import { slurmSteps } from './slurm.ts';

const guest = await bootHead();
after(() => guest.powerOff());

describe('the package under a real systemd', () => serviceSteps(guest));
describe('the package under a real Slurm', () => slurmSteps(guest));
