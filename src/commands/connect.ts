import type { Target } from '../domain/find-domains.ts';
import { InputError } from '../text/input-error.ts';
import { quoted } from '../text/printable.ts';
import { KubeClient } from '../kube/client.ts';
import { findCredentials } from '../kube/credentials.ts';
import { USER_AGENT } from '../version.ts';
import type { ClusterFlags } from './cluster-flags.ts';

const LABEL = '[a-z0-9](?:[-a-z0-9]*[a-z0-9])?';
const SHAPES = {
  namespace: { pattern: new RegExp(`^${LABEL}$`), longest: 63, allowed: 'lower-case letters, digits and "-"' },
  name: {
    pattern: new RegExp(`^${LABEL}(?:\\.${LABEL})*$`),
    longest: 253,
    allowed: 'lower-case letters, digits, "-" and "."',
  },
  // A job's name is the value of a label on its pods.
  'job name': {
    pattern: new RegExp(`^${LABEL}(?:\\.${LABEL})*$`),
    longest: 63,
    allowed: 'lower-case letters, digits, "-" and "."',
  },
  driver: {
    pattern: new RegExp(`^${LABEL}(?:\\.${LABEL})*$`, 'i'),
    longest: 63,
    allowed: 'letters, digits, "-" and "."',
  },
};

/** The spellings of each kind that kubectl prints and accepts. */
const SPELLINGS: Record<Target['kind'], RegExp> = {
  domain: /^computedomains?(?:(?:\.v\w+)?\.resource\.nvidia\.com)?$/i,
  pod: /^(?:pods?|po)(?:\.v1\.?)?$/i,
  job: /^jobs?(?:(?:\.v1)?\.batch)?$/i,
  jobset: /^jobsets?(?:(?:\.v\w+)?\.jobset\.x-k8s\.io)?$/i,
  mpijob: /^mpijobs?(?:(?:\.v\w+)?\.kubeflow\.org)?$/i,
};

/** Reads the name of a domain, or `KIND/NAME`. */
export function readTarget(text: string): Target {
  const slash = text.indexOf('/');
  const [prefix, name] = slash < 0 ? ['computedomain', text] : [text.slice(0, slash), text.slice(slash + 1)];
  const kind = (Object.keys(SPELLINGS) as Target['kind'][]).find((one) => SPELLINGS[one].test(prefix));
  if (!kind) {
    throw new InputError(
      `DOMAIN: ${quoted(text)} is not a domain or a job: give NAME, pod/NAME, job/NAME, jobset/NAME or mpijob/NAME, and the namespace with -n`,
    );
  }
  checkName(
    kind === 'domain' ? 'DOMAIN' : `${kind}/NAME`,
    name,
    kind === 'domain' || kind === 'pod' ? 'name' : 'job name',
  );
  return { kind, name };
}

/** A name that no object can have would be waited for in vain, and could change the meaning of a selector. */
export function checkName(setting: string, value: string | undefined, shape: keyof typeof SHAPES): void {
  const { pattern, longest, allowed } = SHAPES[shape];
  if (value === undefined || (value.length <= longest && pattern.test(value))) return;
  throw new InputError(`${setting}: ${quoted(value)} is not a valid ${shape}: use up to ${longest} ${allowed}`);
}

export async function connect(flags: ClusterFlags): Promise<{ client: KubeClient; namespace: string }> {
  checkName('--namespace', flags.namespace, 'namespace');
  checkName('--driver-namespace', flags.driverNamespace, 'namespace');
  const credentials = await findCredentials(flags);
  const namespace = flags.namespace ?? credentials.namespace;
  checkName("the context's namespace", namespace, 'namespace');
  return { client: new KubeClient(credentials, { userAgent: USER_AGENT }), namespace };
}
