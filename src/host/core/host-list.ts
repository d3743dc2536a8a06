import { quoted } from '../../text/printable.ts';

/** Slurm's own limit on one range. */
const MOST_HOSTS = 65_536;

/** Expands a Slurm host list, such as `tray-[01-04,7],r[1-2]n[1-2]`, in the order of `scontrol show hostnames`. */
export function expandHostList(list: string): string[] {
  const refuse = (why: string): never => {
    throw new Error(`${quoted(list)} ${why}: write it as tray-7, tray-[01-18] or tray-[1-4,7],spare`);
  };
  const expandRange = (range: string): string[] => {
    const [, first = '', last = first] = /^(\d{1,15})(?:-(\d{1,15}))?$/.exec(range) ?? [];
    const length = Number(last) - Number(first) + 1;
    if (!first || length < 1) refuse(`has the bad range ${quoted(range)}`);
    if (length > MOST_HOSTS) refuse(`has more than ${MOST_HOSTS} names`);
    return Array.from({ length }, (_, step) => String(Number(first) + step).padStart(first.length, '0'));
  };

  const hosts: string[] = [];
  for (const item of list.split(/,(?![^[]*\])/)) {
    if (item === '') refuse('has a comma with no name beside it');
    let names = [''];
    // The parts at odd positions are what stood between brackets.
    for (const [position, part] of item.split(/\[([^[\]]*)\]/).entries()) {
      if (position % 2 === 0 && !/^[\w.:-]*$/.test(part)) refuse('is not a host list');
      const endings = position % 2 === 0 ? [part] : part.split(',').flatMap(expandRange);
      if (hosts.length + names.length * endings.length > MOST_HOSTS) refuse(`has more than ${MOST_HOSTS} names`);
      names = names.flatMap((name) => endings.map((ending) => name + ending));
    }
    for (const name of names) hosts.push(name);
  }
  return hosts;
}
