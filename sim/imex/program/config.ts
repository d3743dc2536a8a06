import { readFileSync } from 'node:fs';

export type Config = Record<string, string | undefined>;

const DEFAULTS: Config = {
  DAEMONIZE: '1',
  SERVER_PORT: '50000',
  IMEX_NODE_CONFIG_FILE: '/etc/nvidia-imex/nodes_config.cfg',
  IMEX_CMD_ENABLED: '0',
  IMEX_WAIT_FOR_QUORUM: 'RECOVERY',
  IMEX_NODE_DISCONNECTED_GRACE_TIME: '-1',
};

export function readLines(file: string): string[] {
  return meaningfulLines(readFileSync(file, 'utf8'));
}

export function meaningfulLines(text: string): string[] {
  return text
    .split('\n')
    .map((line) => line.replace(/#.*/s, '').trim())
    .filter(Boolean);
}

export function readConfig(file: string): Config {
  const config = { ...DEFAULTS };
  for (const line of readLines(file)) {
    const [, key, value] = /^(\w+)\s*=\s*(.*)$/.exec(line) ?? [];
    if (!key) throw new Error(`${file}: not a setting: ${JSON.stringify(line)}`);
    config[key] = value;
  }
  return config;
}
