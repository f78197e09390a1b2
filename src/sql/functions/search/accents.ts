// Letters without their accents, and ligatures and typographic signs in ASCII.

import { chargeSteps, Work } from '../../../base/task.ts';

/** Those that no decomposition explains: each character, and then what it becomes. */
const SPELT = new Map(
  `ßss ẞSS ÆAE æae ŒOE œoe ØO øo ÐD ðd ĐD đd ÞTH þth ŁL łl ĦH ħh ıi ĸq ĿL ŀl ŉ'n ŊN ŋn ŦT ŧt ЁЕ ёе
  ƀb ƁB ƂB ƃb ƇC ƈc ƉD ƊD ƋD ƌd ƐE ƑF ƒf ƓG ƕhv ƖI ƗI ƘK ƙk ƚl ƝN ƞn ƢOI ƣoi ƤP ƥp ƫt ƬT ƭt ƮT ƲV ƳY ƴy ƵZ ƶz ǤG ǥg
  ȡd ȤZ ȥz ȴl ȵn ȶt ȷj ȸdb ȹqp ȺA ȻC ȼc ȽL ȾT ȿs ɀz ɃB ɄU ɆE ɇe ɈJ ɉj ɌR ɍr ɎY ɏy ɓb ɕc ɖd ɗd ɛe ɟj ɠg ɡg ɢG ɦh ɧh
  ɨi ɪI ɫl ɬl ɭl ɱm ɲn ɳn ɴN ɶOE ɼr ɽr ɾr ʀR ʂs ʈt ʉu ʋv ʏY ʐz ʑz ʙB ʛG ʜH ʝj ʟL ʠq ʣdz ʥdz ʦts ʪls ʫlz
  ᴀA ᴁAE ᴃB ᴄC ᴅD ᴆD ᴇE ᴊJ ᴋK ᴌL ᴍM ᴏO ᴘP ᴛT ᴜU ᴠV ᴡW ᴢZ ᵫue ᵬb ᵭd ᵮf ᵯm ᵰn ᵱp ᵲr ᵳr ᵴs ᵵt ᵶz ᵺth ᵻI ᵽp ᵾU
  ᶀb ᶁd ᶂf ᶃg ᶄk ᶅl ᶆm ᶇn ᶈp ᶉr ᶊs ᶌv ᶍx ᶎz ᶏa ᶑd ᶒe ᶓe ᶖi ᶙu ẚa ẜs ẝs ỺLL ỻll ỼV ỽv ỾY ỿy
  ⱠL ⱡl ⱢL ⱣP ⱤR ⱥa ⱦt ⱧH ⱨh ⱩK ⱪk ⱫZ ⱬz ⱮM ⱱv ⱲW ⱳw ⱴv ⱸe ⱺo ⱾS ⱿZ
  ꜰF ꜱS ꜲAA ꜳaa ꜴAO ꜵao ꜶAU ꜷau ꜸAV ꜹav ꜺAV ꜻav ꜼAY ꜽay ꝀK ꝁk ꝂK ꝃk ꝄK ꝅk ꝆL ꝇl ꝈL ꝉl ꝊO ꝋo ꝌO ꝍo ꝎOO ꝏoo ꝐP ꝑp
  ꝒP ꝓp ꝔP ꝕp ꝖQ ꝗq ꝘQ ꝙq ꝞV ꝟv ꝠVY ꝡvy ꝤTH ꝥth ꝦTH ꝧth ꝱd ꝲl ꝳm ꝴn ꝵr ꝶR ꝷt ꝹD ꝺd ꝻF ꝼf ꞆT ꞇt ꞐN ꞑn ꞒC ꞓc
  ꞠG ꞡg ꞢK ꞣk ꞤN ꞥn ꞦR ꞧr ꞨS ꞩs ꞪH
  ¡! ©(C) «<< \u00ad- ®(R) ±+/- »>> ¿? ×* ÷/ ʹ' ʺ" ʻ' ʼ' ʽ' ˂< ˃> ˄^ ˆ^ ˈ' ˋ\` ː: ˖+ ˗- ˜~ ‐- ‑- ‒- –- —- ―- ‖||
  ‘' ’' ‚, ‛' “" ”" „,, ‟" ′' ″" ‹< ›> ⁅[ ⁆] ⁎* ₠CE ₢Cr ₣Fr. ₤L. ₧Pts ₹Rs ₺TL ℃°C ℉°F ℗(P) ℘P ℞Rx
  ⁄/ −- ∕/ ∖\\ ∣| ∥|| ≪<< ≫>> ⦅(( ⦆)) ⩴::= ⩵== ⩶=== 、, 。. 〇0 〈< 〉> 《<< 》>> 〔[ 〕] 〘[ 〙] 〚[ 〛] 〝" 〞" ㏗pH ￩<- ￫->`
    .split(/\s+/)
    .map((entry) => [entry[0], entry.slice(1)]),
);

/** The accents, as characters of their own. */
const MARKS = /[\u0300-\u0362]|[\u20dd-\u20e0]|[\u20e2-\u20e4]/g;

/** Ligatures, fractions, Roman numerals, forms in parentheses, squared units, and wide forms. */
const COMPOUND =
  /[¼-¾\u0132-\u01f3\u2024-\u202e\u203c\u2047-\u2049\u2100-\u211f\u2121\u2123-\u2189\u2474-\u24b5\u3371-\u33df\ufb00-\ufb06\ufe10-\ufe6b\uff01-\uff64\u{1f100}-\u{1f129}]/u;

function plainOf(character: string): string {
  const spelt = SPELT.get(character);
  if (spelt !== undefined) return spelt;
  const base = character.normalize('NFKD').replace(MARKS, '');
  if (/^[A-Za-zΑ-Ωα-ω]?$/.test(base) && /[\p{L}\p{M}]/u.test(character)) return base;
  if (!COMPOUND.test(character) || /[ǢǣǼ-ǿ]/.test(character)) return character;
  const ascii = Array.from(base, (each) => SPELT.get(each) ?? each).join('');
  if (!/^[ -~]+$/.test(ascii)) return character;
  // A space parts a fraction from the digits before it.
  return base.includes('⁄') ? ` ${ascii}` : ascii;
}

export function removeAccents(text: string): string {
  chargeSteps(text.length >> 2);
  const work = new Work();
  const known = new Map<string, string>();
  return text.replace(/[^\0-\x7f]/gu, (character) => {
    let plain = known.get(character);
    work.add(plain === undefined ? 100 : 8);
    plain ??= plainOf(character);
    known.set(character, plain);
    return plain;
  });
}
