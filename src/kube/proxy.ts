import type { Agent as HttpAgent } from 'node:http';
import type { AgentOptions } from 'node:https';
import { BlockList, isIP } from 'node:net';
import { checkServerIdentity } from 'node:tls';
import { InputError } from '../text/input-error.ts';
import { quoted } from '../text/printable.ts';
import { agentOptions } from './agent.ts';

const LOOPBACK = ['127.0.0.0/8', '::1'];

/** The proxy that kubectl would use: the cluster's `proxy-url`, or else the environment's, by Go's rules. */
export function chooseProxy(server: URL, proxyUrl: string | undefined, env: NodeJS.ProcessEnv): URL | undefined {
  if (proxyUrl) return parseProxy("the kubeconfig's proxy-url", proxyUrl);
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const exempt = [...LOOPBACK, ...read('NO_PROXY').toLowerCase().split(',')];
  if (!read(variable) || server.hostname === 'localhost' || exempt.some((rule) => covers(rule.trim(), server))) {
    return undefined;
  }
  return parseProxy(variable, read(variable));
}

function parseProxy(setting: string, value: string): URL {
  const url = URL.parse(value.includes('://') ? value : `http://${value}`);
  if (url?.hostname && /^(https?|socks(4a?|5h?)?):$/.test(url.protocol)) return url;
  const withoutPassword = value.replace(/^(\w+:\/\/)?.*@/s, '$1...@');
  throw new InputError(`${setting}: ${quoted(withoutPassword)} is not a proxy: give an http, https or socks5 URL`);
}

/** A rule is `*`, a network, or an address or a domain with an optional port. `.a.com` leaves out `a.com` itself. */
function covers(rule: string, server: URL): boolean {
  if (rule === '*') return true;
  const host = bare(server.hostname);
  const [, name = rule, port] = isIP(rule) ? [] : (/^(.+):(\d+)$/.exec(rule) ?? []);
  if (port && port !== (server.port || (server.protocol === 'https:' ? '443' : '80'))) return false;
  if (isIP(host)) return inNetwork(host, bare(name));
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : domain !== '' && `.${host}`.endsWith(`.${domain}`);
}

function inNetwork(address: string, network: string): boolean {
  const [family, bits] = isIP(address) === 6 ? (['ipv6', '128'] as const) : (['ipv4', '32'] as const);
  const [base = '', prefix = bits] = network.split('/');
  if (isIP(base) !== isIP(address) || !/^\d+$/.test(prefix) || Number(prefix) > Number(bits)) return false;
  const list = new BlockList();
  list.addSubnet(base, Number(prefix), family);
  return list.check(address, family);
}

/** The libraries are loaded here, because most clusters are reached without a proxy. */
export async function proxyAgent(server: URL, proxy: URL, options: AgentOptions): Promise<HttpAgent> {
  const tunnelled: AgentOptions = {
    ...options,
    // Inside a tunnel, a server that is named by its address would be checked against the proxy's name.
    checkServerIdentity: (_, cert) => checkServerIdentity(options.servername ?? bare(server.hostname), cert),
  };
  if (proxy.protocol.startsWith('socks')) {
    const { SocksProxyAgent } = await import('socks-proxy-agent');
    // Go lets a SOCKS proxy resolve the server's name.
    return new SocksProxyAgent(proxy.href.replace(/^socks5:/, 'socks5h:'), tunnelled);
  }
  const { HttpProxyAgent, HttpsProxyAgent } = await import('hpagent');
  return new (server.protocol === 'https:' ? HttpsProxyAgent : HttpProxyAgent)({
    ...tunnelled,
    proxy,
    // With its brackets, which the library would leave out of an IPv6 address.
    host: server.hostname,
    proxyRequestOptions:
      proxy.protocol === 'https:' ? ({ secureContext: agentOptions({}).secureContext } as object) : {},
  });
}

function bare(host: string): string {
  return host.replace(/^\[(.*)\]$/, '$1');
}
