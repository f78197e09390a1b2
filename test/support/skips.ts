// Ends a run with one line on the tests that were skipped for want of a program.
import type { Reporter, TestModule } from 'vitest/node';

const NEEDS = / \(needs (.*)\)$/;

export function describeSkips(names: readonly string[]): string | undefined {
  const lists = names.flatMap((name) => NEEDS.exec(name)?.[1] ?? []);
  if (lists.length === 0) return undefined;
  const needs = [...new Set(lists.flatMap((list) => list.split(', ')))].sort();
  const isData = (need: string): boolean => /chinook|sqllogictest|regress/.test(need);
  const programs = needs.filter((need) => !isData(need));
  const remedies = [
    ...(programs.length > 0 ? [`${programs.join(', ')}: run .ci/install`] : []),
    ...(needs.some(isData) ? ['outside data sets: set STINT_TEST_DATA, as CONTRIBUTING.md says'] : []),
  ];
  return `Skipped ${lists.length} tests or groups of tests. They need ${remedies.join('; and ')}.`;
}

export default class SkipReporter implements Reporter {
  onTestRunEnd(modules: readonly TestModule[]): void {
    const skipped = modules.flatMap((module) => [...module.children.allTests('skipped')]);
    const line = describeSkips(skipped.map(({ name }) => name));
    if (line) process.stdout.write(`${line}\n`);
  }
}
