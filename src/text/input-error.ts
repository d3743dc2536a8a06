/** A mistake that the user can mend. Its message names the setting or line, the value and the fix. */
export class InputError extends Error {}
