import { readdirSync, readFileSync, writeFileSync } from 'node:fs';

/** The folder of the library that a file belongs to, if any. */
export const libraryOf = (file) => /.*node_modules[/\\](?:@[^/\\]+[/\\])?[^/\\]+/.exec(file)?.[0];

/** Libraries and fonts that ship inside a bundle need their licences beside it. */
export function writeLicences(file, ...metafiles) {
  const inputs = metafiles.flatMap((metafile) => Object.keys(metafile.inputs));
  const folders = new Set(inputs.flatMap((input) => libraryOf(input) ?? []));
  const licences = [...folders].sort().map((folder) => {
    const { name, license } = JSON.parse(readFileSync(`${folder}/package.json`, 'utf8'));
    const texts = readdirSync(folder)
      .filter((entry) => /^(licen[cs]e|notice)/i.test(entry))
      .map((entry) => readFileSync(`${folder}/${entry}`, 'utf8'));
    return [`${name} (${license})`, ...texts].join('\n\n');
  });
  writeFileSync(file, licences.join(`\n${'-'.repeat(80)}\n\n`));
}
