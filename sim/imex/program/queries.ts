import type { Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { record, steering } from './control.ts';
import { askDomain, readDomainQuery } from './domain.ts';
import { isCut } from './link.ts';
import type { Member } from './member.ts';
import { receiveQuestions, send } from './wire.ts';

function flood(socket: Socket): void {
  socket.write('simulated output without end\n'.repeat(2000), (error) => error || setImmediate(flood, socket));
}

function answerPeer(socket: Socket, member: Member, from: string): void {
  const { hang, rowUnavailable, dropQueries } = steering();
  if (hang) return;
  if (rowUnavailable || dropQueries || isCut(from)) socket.end();
  else send(socket, member.row());
}

async function answerCommand(socket: Socket, member: Member, words: string[]): Promise<void> {
  const aboutDomain = words[0] !== 'state';
  record({ event: aboutDomain ? 'domain-query' : 'query' });
  const askedAt = performance.now();
  const isHeld = (): boolean => {
    const { hang, queryMs = 0, hangDomainQuery, domainQueryMs = 0 } = steering();
    const waited = performance.now() - askedAt;
    return hang || waited < queryMs || (aboutDomain && (hangDomainQuery || waited < domainQueryMs));
  };
  while (!socket.destroyed && isHeld()) await delay(50);
  if (socket.destroyed) return;

  const { dropQueries, floodQueries, domainReply } = steering();
  if (dropQueries) socket.end();
  else if (floodQueries) flood(socket);
  else if (!aboutDomain) socket.end(`${member.state()}\n`);
  else if (domainReply !== undefined) socket.end(`${domainReply}\n`);
  else socket.end(`${await askDomain(readDomainQuery(words), member)}\n`);
}

/** The simulated nvidia-imex-ctl asks for `state`, `json` or `text`. A peer that was asked for `-N` asks for the `row`. */
export function serveQuery(socket: Socket, member: Member): void {
  socket.on('error', () => socket.destroy());
  receiveQuestions(socket, (words) => {
    if (words[0] === 'row') answerPeer(socket, member, words[1] ?? '');
    else void answerCommand(socket, member, words);
  });
}
