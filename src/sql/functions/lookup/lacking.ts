// What PostgreSQL has and Stint lacks, so that a call is refused as unsupported rather than as misspelt.

const FAMILIES =
  /^(?:pg_|_pg_|has_\w+_privilege$|txid_|lo_|ts_|jsonb?_(?:path_|populate_|set_lax$|concat$|delete|\w+_(?:strict|unique)$)|regexp_|xml|xpath|inet_|range_|unicode_|\w+_to_xml|\w*to_ts|to_reg|\w+(?:range|_description|send)$)/;

const NAMES = new Set(
  `abbrev acldefault aclexplode acosd area array_sample array_shuffle asind atan2d atand bit_count box
  broadcast center circle convert cosd cotd crc32c current_query erf erfc family gamma get_bit
  host hostmask isempty lgamma line lower_inc lower_inf lseg masklen netmask
  network numnode parse_ident path point polygon row_security_active set_bit set_masklen setseed setweight
  sind strip tand timeofday to_ascii unistr upper_inc upper_inf`.split(/\s+/),
);

const OPERATORS = new Set(['@?', '@@', '~<~', '~<=~', '~>~', '~>=~']);

export function isLackingFunction(name: string): boolean {
  return NAMES.has(name) || FAMILIES.test(name);
}

export function isLackingOperator(symbol: string): boolean {
  return OPERATORS.has(symbol);
}
