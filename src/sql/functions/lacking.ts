// What PostgreSQL has and Stint lacks, so that a call is refused as unsupported rather than as misspelt.

const FAMILIES =
  /^(?:pg_|_pg_|has_\w+_privilege$|txid_|lo_|ts_|jsonb?_(?:path_|populate_|to_|set_lax$|concat$|delete|\w+_(?:strict|unique)$)|regexp_|xml|xpath|inet_|range_|unicode_|\w+_to_xml|\w*to_ts|to_reg|\w+(?:range|_description|send)$)/;

const NAMES = new Set(
  `abbrev acosd asind atan2d atand cosd cotd get_bit set_bit sind tand
  acldefault aclexplode area array_sample array_shuffle bit_count box broadcast center circle convert crc32c current_query
  date_add date_subtract erf erfc family format_type gamma host
  hostmask isempty is_normalized lgamma line lower_inc lower_inf lseg masklen mode netmask network normalize numnode
  overlaps parse_ident path percentile_cont percentile_disc point polygon row_security_active set_masklen setseed
  setweight strip timeofday to_ascii unistr upper_inc upper_inf uuid_extract_timestamp`.split(/\s+/),
);

const OPERATORS = new Set(['@?', '@@', '~<~', '~<=~', '~>~', '~>=~']);

export function isLackingFunction(name: string): boolean {
  return NAMES.has(name) || FAMILIES.test(name);
}

export function isLackingOperator(symbol: string): boolean {
  return OPERATORS.has(symbol);
}
