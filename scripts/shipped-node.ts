// Prints the folder of the Node that the image and the packages carry, to put on PATH. It fetches one if need be.
import { dirname } from 'node:path';
import { shippedNode } from '../sim/node.ts';

console.log(dirname(await shippedNode()));
