import { Help, type Command } from 'commander';

const EXAMPLES = [
  ['status -A --problems', 'what is wrong, in every domain'],
  ['status pod/trainer-0', 'why this job does not start, or hangs'],
  ['wait job/training --connected', "return once the job's IMEXes all reach each other"],
  ['status --local', "on a node: its view, and IMEX's matrix"],
  ['dump training', 'one .tar.gz for a support ticket'],
] as const;

/** The top-level help has the commands and examples. The daemon's many settings are in the help of `run`. */
export function formatRootHelp(program: Command, help: Help): string {
  if (program.parent) return Help.prototype.formatHelp.call(help, program, help);
  const section = (heading: string, rows: (readonly [string, string])[]): string => {
    const width = Math.max(...rows.map(([term]) => term.length));
    return [heading, ...rows.map(([term, text]) => help.formatItem(term, width, text, help))].join('\n');
  };
  const name = program.name();
  const commands = help.visibleCommands(program);
  const parts = [
    `Usage: ${name} COMMAND [options]`,
    help.boxWrap(program.description(), help.helpWidth ?? 80),
    section(
      'Commands:',
      commands.map((command) => [command.name(), help.subcommandDescription(command)]),
    ),
    ['Examples:', ...EXAMPLES.flatMap(([words, purpose]) => [`  # ${purpose}`, `  ${name} ${words}`])].join('\n'),
    `"${name} COMMAND --help" shows a command's own options.\n"${name} run --help" shows the daemon's settings.\n"${name} --version" prints the version.`,
  ];
  return `${parts.join('\n\n')}\n`;
}
