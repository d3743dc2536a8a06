import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { parse } from 'yaml';

export const pathOf = (file) => fileURLToPath(new URL(`../../${file}`, import.meta.url));
export const read = (file) => readFileSync(pathOf(file), 'utf8');

export const RULE_FILE = parse(read('deploy/monitoring/rules.yaml')).spec;
export const ALERTS = RULE_FILE.groups.flatMap(({ rules }) => rules).filter(({ alert }) => alert);
export const DASHBOARD = JSON.parse(read('deploy/monitoring/dashboard.json'));

const copy = (from, to) => ({ source_labels: [`__meta_kubernetes_${from}`], target_label: to });

function onlyKnown(what, rest) {
  if (Object.keys(rest).length > 0) throw new Error(`Teach scrapeConfigs about ${what}: ${Object.keys(rest).join()}`);
}

const relabelConfig = ({ sourceLabels, targetLabel, ...rest }) => ({
  source_labels: sourceLabels,
  target_label: targetLabel,
  ...rest,
});

/** The scrape configs that the Prometheus Operator makes of a PodMonitor, for the fields that ours uses. */
export function scrapeConfigs({ metadata, spec }, kubeconfig) {
  const { selector, podMetricsEndpoints, ...restOfSpec } = spec;
  onlyKnown('the PodMonitor', { ...restOfSpec, ...selector });
  return podMetricsEndpoints.map(({ path, interval, relabelings, metricRelabelings = [], ...rest }, at) => {
    onlyKnown('the endpoint', rest);
    return {
      job_name: `podMonitor/${metadata.namespace}/${metadata.name}/${at}`,
      metrics_path: path,
      scrape_interval: interval,
      kubernetes_sd_configs: [
        { role: 'pod', kubeconfig_file: kubeconfig, namespaces: { names: [metadata.namespace] } },
      ],
      relabel_configs: [
        { action: 'drop', source_labels: ['__meta_kubernetes_pod_phase'], regex: 'Failed|Succeeded' },
        copy('namespace', 'namespace'),
        copy('pod_container_name', 'container'),
        copy('pod_name', 'pod'),
        { target_label: 'job', replacement: `${metadata.namespace}/${metadata.name}` },
        ...relabelings.map(relabelConfig),
      ],
      metric_relabel_configs: metricRelabelings.map(relabelConfig),
    };
  });
}
