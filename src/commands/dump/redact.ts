import { CATALOGUE } from '../../settings/catalogue.ts';

const REMOVED = '[removed]';
/** A claim's opaque parameters may nest to any depth, and `JSON.stringify` fails at a few thousand. */
const MAX_DEPTH = 40;
const PATH = /^\/[\w./-]*\s*$/;

/**
 * What is a secret by its shape, wherever it stands. Every pattern in this file takes linear time: each begins only at
 * the start of a word, or stops where the next match could begin.
 */
const SECRET_SHAPES = [
  /-----BEGIN [A-Z\d ]{1,40}-----(?:(?!-----BEGIN )[^]){0,16384}?-----END [A-Z\d ]{1,40}-----/g,
  // A JSON web token, such as a service account's.
  /(?<![\w-])eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]*/g,
  /(?<=\b(?:bearer|authorization: basic) )[\w.~+/=-]{8,}/gi,
  // The user and password in a URL, such as a proxy's.
  /(?<=:\/\/)[^\s/@"']{1,512}(?=@)/g,
];
/** The lines of a key whose first one is lost, or a whole one encoded again. Digests have no capitals, and stay. */
const LONG_BASE64 = /(?<![A-Za-z\d+/])[A-Za-z\d+/]{60,}=*/g;
/** What is a secret by its name. A bare `key` is not: the driver logs its work queue's under that name. */
const NAMED_SECRET = new RegExp(
  String.raw`((?:[_.-]key|apikey|token|secret|passw(?:or)?d|credentials?)(?:\\?["'])?[ \t]{0,8}[=:][ \t]{0,8})` +
    String.raw`(?:(\\?["'])((?:(?!\2)\\?[^\r\n])*)|((?:(?!\\?["'])[^,\r\n])+))`,
  'gi',
);

const KEPT_VARIABLES = new Set(['IMAGE_NAME', ...Object.values(CATALOGUE).map(({ variable }) => variable)]);
const KEPT_ANNOTATIONS = /^(?:compute-domain-daemon|resource\.nvidia\.com)\//;
/** Free-form fields that belong to the `driver` named beside them: of a volume, a claim or a device. */
const DRIVER_FIELDS = ['options', 'volumeAttributes', 'parameters', 'data'];

/** Text without what looks like a key, a token or a password. The path of a key's file stays. */
export function redactText(text: string): string {
  // In a UTF-16 file, these would stand between the letters of every pattern.
  const plain = text.replaceAll('\0', '');
  return SECRET_SHAPES.reduce((rest, shape) => rest.replace(shape, REMOVED), plain)
    .replace(LONG_BASE64, (run) => (/[A-Z]/.test(run) && /[a-z]/.test(run) ? REMOVED : run))
    .replace(NAMED_SECRET, (whole, name: string, quote = '', inQuotes?: string, bare?: string) => {
      const value = inQuotes ?? bare ?? '';
      return value.trim() === '' || PATH.test(value) ? whole : `${name}${quote}${REMOVED}`;
    });
}

/**
 * A Kubernetes object, or any JSON, without secrets. No pattern finds a password that is only a word, so the fields
 * in which users put such things keep nothing but what we know.
 */
export function redactJson(value: unknown, depth = 0): unknown {
  if (typeof value === 'string') return redactText(value);
  if (typeof value !== 'object' || value === null) return value;
  if (depth >= MAX_DEPTH) return '[nested too deeply]';
  if (Array.isArray(value)) return value.map((item) => redactJson(item, depth + 1));
  const fields = value as Record<string, unknown>;
  return Object.fromEntries(
    Object.entries(fields)
      .filter(([key]) => key !== 'fieldsV1')
      .map(([key, field]) => [key, redactJson(knownPart(key, field, fields), depth + 1)]),
  );
}

function knownPart(key: string, field: unknown, { command, driver }: Record<string, unknown>): unknown {
  if (typeof field !== 'object' || field === null) return field;
  if (key === 'annotations') {
    const entries = Object.entries(field).map(([name, text]) => [name, KEPT_ANNOTATIONS.test(name) ? text : REMOVED]);
    return Object.fromEntries(entries);
  }
  if ((key === 'env' || key === 'httpHeaders') && Array.isArray(field)) {
    // A driver's own parameters may have such a key too, with anything under it.
    return field.map((pair: { name?: unknown; value?: unknown } | null) =>
      pair?.value && !isKeptVariable(pair.name) ? { ...pair, value: REMOVED } : pair,
    );
  }
  if (key === 'command' || key === 'args') {
    return Array.isArray(command) && command[0] === 'compute-domain-daemon' ? field : [REMOVED];
  }
  return DRIVER_FIELDS.includes(key) && !(typeof driver === 'string' && driver.endsWith('.nvidia.com'))
    ? REMOVED
    : field;
}

function isKeptVariable(name: unknown): boolean {
  if (typeof name !== 'string') return false;
  return KEPT_VARIABLES.has(name) || (name.startsWith('NCCL_') && !/KEY|TOKEN|SECRET|PASS|CRED/.test(name));
}
