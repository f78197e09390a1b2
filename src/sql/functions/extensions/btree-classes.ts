// btree_gin and btree_gist, which let plain columns stand in GIN and GiST indexes and in exclusion constraints.

import { COMMON_SCALARS, scalarClasses } from '../indexing/builtin-classes.ts';
import { type ExtensionDefinition, versionsUpTo } from './definition.ts';

const SHARED = `${COMMON_SCALARS} anyenum bit bool bpchar bytea cidr inet text varbit`;

export const btreeGin: ExtensionDefinition = {
  name: 'btree_gin',
  versions: versionsUpTo(3),
  comment: 'support for indexing common datatypes in GIN',
  operatorClasses: scalarClasses('gin', `${SHARED} char name varchar`, (stem) => `${stem}_ops`),
};

export const btreeGist: ExtensionDefinition = {
  name: 'btree_gist',
  versions: versionsUpTo(8).slice(2),
  comment: 'support for indexing common datatypes in GiST',
  operatorClasses: scalarClasses('gist', SHARED, (stem) => `gist_${stem.replace('varbit', 'vbit')}_ops`),
};
