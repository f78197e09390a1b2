// What abbreviations of time zones mean where the session's own zone does not use them. IANA's data cannot say, since
// it has several meanings for some, such as IST, and has dropped others. The meanings are PostgreSQL's defaults.

// biome-ignore format: a table
const BY_HOURS_EAST: readonly (readonly [hours: number, abbreviations: string])[] = [
  [-10, 'HST TAHT'], [-9.5, 'MART'], [-9, 'AKST GAMT'], [-8, 'AKDT PST'], [-7, 'MST PDT'], [-6, 'CST GALT MDT'],
  [-5, 'ACT CDT COT EST PET'], [-4, 'AMT AST BOT EDT'], [-3.5, 'NFT NST'],
  [-3, 'ADT BRA BRT CLST GFT PMST PYST UYT WGT'], [-2.5, 'NDT'], [-2, 'BRST FNT PMDT UYST WGST'],
  [-1, 'AZOT EGT FNST'], [0, 'AZOST EGST GMT UCT UT UTC WET Z ZULU'], [1, 'BST CET MET MEZ WAT WETDST'],
  [2, 'BDST CEST CETDST EET IST MEST MESZ METDST SAST'], [3, 'EAT EEST EETDST FET IDT'], [3.5, 'IRT'],
  [4, 'MSD MUT RET SCT'], [4.5, 'AFT'], [5, 'MUST MVT PKT TFT TJT UZT'], [5.75, 'NPT'],
  [6, 'ALMT BDT BTT KGST PKST UZST XJT YEKST'], [6.5, 'MMT'], [7, 'ALMST CXT ICT WAST'],
  [8, 'AWST BNT BORT CCT HKT MYT PHT WADT'], [8.75, 'ACWST'], [9, 'AWSST JAYT JST KST PWT ULAST WDT'],
  [9.5, 'ACST CAST'], [10, 'AEST CHUT DDUT KDT LIGT MPT PGT TRUT YAPT'], [10.5, 'ACDT ACSST CADT LHST SADT'],
  [11, 'AEDT AESST PONT VUT'], [12, 'FJT GILT MHT NZST NZT TVT WAKT WFT'], [12.75, 'CHAST'], [13, 'FJST NZDT TOT'],
  [13.75, 'CHADT'],
];

/** These have meant different offsets over the years, and follow the history of a zone. */
// biome-ignore format: a table
const BY_ZONE: Readonly<Record<string, string>> = {
  'America/Argentina/Buenos_Aires': 'ARST ART', 'America/Asuncion': 'PYT', 'America/Caracas': 'VET',
  'America/Guyana': 'GYT', 'America/Santiago': 'CLT', 'Antarctica/Davis': 'DAVT', 'Antarctica/Mawson': 'MAWT',
  'Asia/Anadyr': 'ANAST ANAT', 'Asia/Ashgabat': 'TMT', 'Asia/Baku': 'AZST AZT', 'Asia/Bishkek': 'KGT',
  'Asia/Colombo': 'LKT', 'Asia/Irkutsk': 'IRKST IRKT', 'Asia/Kamchatka': 'PETST PETT',
  'Asia/Krasnoyarsk': 'KRAST KRAT', 'Asia/Magadan': 'MAGST MAGT', 'Asia/Novosibirsk': 'NOVST NOVT',
  'Asia/Omsk': 'OMSST OMST', 'Asia/Singapore': 'SGT', 'Asia/Tbilisi': 'GEST GET', 'Asia/Ulaanbaatar': 'ULAT',
  'Asia/Vladivostok': 'VLAST VLAT', 'Asia/Yakutsk': 'YAKST YAKT', 'Asia/Yekaterinburg': 'YEKT', 'Asia/Yerevan': 'AMST',
  'Atlantic/Stanley': 'FKST FKT', 'Australia/Lord_Howe': 'LHDT', 'Europe/Moscow': 'MSK', 'Europe/Volgograd': 'VOLT',
  'Indian/Chagos': 'IOT', 'Pacific/Easter': 'EASST EAST', 'Pacific/Fakaofo': 'TKT', 'Pacific/Kiritimati': 'LINT',
  'Pacific/Kosrae': 'KOST', 'Pacific/Niue': 'NUT', 'Pacific/Rarotonga': 'CKT',
};

/** Seconds east of UTC, or else the name of a zone. */
export const ABBREVIATIONS: ReadonlyMap<string, number | string> = new Map(
  [...BY_HOURS_EAST.map(([hours, names]) => [hours * 3600, names] as const), ...Object.entries(BY_ZONE)].flatMap(
    ([meaning, names]) => names.split(' ').map((name) => [name, meaning] as const),
  ),
);
