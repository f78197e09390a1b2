// `stint demo`, whose script is in bench/ with the rest of what starts throwaway nodes.
import type { Command } from 'commander';
import { flag, integerBetween } from './flags/values.ts';

export function addDemoCommand(program: Command): void {
  program
    .command('demo')
    .description('show a noisy tenant beside a quiet one, on a throwaway node')
    .addOption(flag('--seconds <seconds>', 'length of each step').argParser(integerBetween(1, 3600)).default(8))
    .action(async ({ seconds }) => {
      // Exiting, unlike dying of the signal, stops the node and removes its data.
      for (const signal of ['SIGINT', 'SIGTERM', 'SIGHUP']) process.once(signal, () => process.exit());
      await (await import('../../bench/scenarios/demo.ts')).demo(seconds);
    });
}
