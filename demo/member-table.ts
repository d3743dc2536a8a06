import type { Domain } from '../sim/cluster/domain.ts';
import type { Entry } from '../sim/cluster/objects.ts';
import { paint, say, showLive } from './screen.ts';

export interface Row extends Entry {
  pid: number | undefined;
  signals: number;
}

const WIDTHS = [7, 8, 17, 10, 10, 7];

function tint(cell: string): string {
  const word = cell.trim();
  return word === 'Ready' ? paint('green', cell) : word === 'NotReady' ? paint('red', cell) : cell;
}

function line(cells: unknown[]): string {
  return `    ${cells.map((cell, at) => tint(String(cell).padEnd(WIDTHS[at] ?? 0))).join('')}`.trimEnd();
}

function changes(before: Row[], after: Row[]): string[] {
  const left = before.filter((old) => !after.some(({ nodeName }) => nodeName === old.nodeName));
  const others = after.flatMap((row) => {
    const old = before.find(({ nodeName }) => nodeName === row.nodeName);
    return [
      ...(old ? [] : [`${row.nodeName} joined with index ${row.index}`]),
      ...(row.status === (old?.status ?? 'NotReady') ? [] : [`${row.nodeName} is ${tint(row.status)}`]),
      ...(row.signals > (old?.signals ?? 0) ? [`${row.nodeName} sent SIGUSR1 to its IMEX`] : []),
    ];
  });
  return [...left.map(({ nodeName }) => `${nodeName} left`), ...others];
}

/** Follows a domain: tells each change as it comes, and keeps the table current on a terminal. */
export class MemberTable {
  readonly #domain: Domain;
  #rows: Row[] = [];
  #verdict = 'NotReady';
  #frozen = '';
  #since = performance.now();
  #stopFollowing: (() => void) | undefined;

  constructor(domain: Domain) {
    this.#domain = domain;
  }

  /** Times are counted from here. */
  follow(): void {
    this.#since = performance.now();
    const unsubscribe = this.#domain.caches.cliques.onChange(() => this.#refresh());
    const timer = setInterval(() => this.#refresh(), 100);
    this.#stopFollowing = () => {
      unsubscribe();
      clearInterval(timer);
    };
  }

  stop(): void {
    this.#stopFollowing?.();
    showLive([]);
  }

  /** Leaves the table on the screen as it stands, unless the last one left there says the same. */
  freeze(): void {
    this.#refresh();
    this.stop();
    const lines = this.#lines();
    for (const text of lines.join() === this.#frozen ? [''] : lines) say(text);
    this.#frozen = lines.join();
  }

  #refresh(): void {
    const { caches, uid, name } = this.#domain;
    const entries = caches.cliques
      .all()
      .flatMap(({ metadata, daemons = [] }) => (metadata.name.startsWith(uid) ? daemons : []));
    const rows = entries
      .toSorted((a, b) => a.index - b.index)
      .map((entry) => {
        const imex = this.#domain.pods.findLast(({ nodeName }) => nodeName === entry.nodeName)?.imex;
        return { ...entry, pid: imex?.pid(), signals: imex?.signals() ?? 0 };
      });
    const verdict = caches.domains.get(uid)?.status?.status ?? 'NotReady';
    const news = [
      ...changes(this.#rows, rows),
      ...(verdict === this.#verdict ? [] : [`the domain ${name} is ${tint(verdict)}`]),
    ];
    const time = `+${((performance.now() - this.#since) / 1000).toFixed(2)} s`.padStart(9);
    for (const text of news) say(`  ${paint('dim', time)}  ${text}`);
    this.#rows = rows;
    this.#verdict = verdict;
    showLive(this.#lines());
  }

  #lines(): string[] {
    return [
      '',
      paint('dim', line(['INDEX', 'NODE', 'ADDRESS', 'STATUS', 'IMEX PID', 'SIGNALS'])),
      ...this.#rows.map((row) =>
        line([row.index, row.nodeName, row.ipAddress, row.status, row.pid ?? '-', row.signals]),
      ),
      `    ComputeDomain ${this.#domain.name}: ${tint(this.#verdict)}`,
      '',
    ];
  }
}
