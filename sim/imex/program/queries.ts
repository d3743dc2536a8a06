import type { Socket } from 'node:net';
import { setTimeout as delay } from 'node:timers/promises';
import { record, steering } from './control.ts';
import { askDomain, domainText, type CommandService } from './domain.ts';
import { isCut } from './link.ts';
import type { Member } from './member.ts';
import { send } from './wire.ts';

function flood(socket: Socket): void {
  socket.write('simulated output without end\n'.repeat(2000), (error) => error || setImmediate(flood, socket));
}

function answerPeer(socket: Socket, member: Member, from: string): void {
  const { hang, rowUnavailable, dropQueries } = steering();
  if (hang) return;
  if (!rowUnavailable && !dropQueries && !isCut(from)) send(socket, member.row());
  socket.end();
}

async function answerCommand(socket: Socket, member: Member, question: string, service: CommandService): Promise<void> {
  const aboutDomain = question !== 'state';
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
  else {
    const domain = await askDomain(member, service);
    socket.end(`${question === 'json' ? JSON.stringify(domain) : domainText(domain)}\n`);
  }
}

/** The simulated nvidia-imex-ctl sends `state`, `json` or `text`. A peer that was asked for `-N` sends `row ADDRESS`. */
export function serveQuery(socket: Socket, member: Member, service: CommandService): void {
  socket.on('error', () => socket.destroy());
  socket.once('data', (data) => {
    const [question = '', from = ''] = String(data).trim().split(' ');
    if (question === 'row') answerPeer(socket, member, from);
    else void answerCommand(socket, member, question, service);
  });
}
