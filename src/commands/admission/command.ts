// The two commands that only the chart's own pods run.
import type { AddCommand } from '../program.ts';

export const addAdmissionCommands: AddCommand = (program) => {
  const webhook = program
    .command('webhook', { hidden: true })
    .description("change the driver's daemon DaemonSets as they are created, where no admission policy can")
    .option('--listen-host <address>', 'where to serve HTTPS (default: every address)')
    .requiredOption('--listen-port <number>', 'the port for that')
    .action(async () => (await import('./webhook.ts')).serveWebhook(webhook.optsWithGlobals()));

  const update = program
    .command('update-domains', { hidden: true })
    .description("give the DaemonSets of existing domains the chart's image, and restart no pod")
    .action(async () => (await import('./update-domains.ts')).updateDomains(update.optsWithGlobals()));
};
