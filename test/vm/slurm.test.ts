import { after, describe } from 'node:test';
import { bootHead } from './machine.ts';
import { slurmSteps } from './slurm.ts';

const guest = await bootHead();
after(() => guest.powerOff());

describe('the package under a real Slurm', () => slurmSteps(guest));
