const SHORTAGE =
  /\b(EMFILE|ENFILE|ENOMEM|EAGAIN)\b|cannot fork|resource temporarily unavailable|too many open files|cannot allocate memory/i;

/** Whether an error of ours, or what a program has printed, says that processes, descriptors or memory have run out. */
export function isShortage(error: unknown): boolean {
  return SHORTAGE.test(String(error));
}
