export { describeFailure, type ReadFailure } from './lists.ts';
