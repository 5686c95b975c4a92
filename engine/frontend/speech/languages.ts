// Whisper's languages by code and by name, and the ways in which people and clients write them.

/** The first name is the one that OpenAI's API replies with. The other entries are also accepted. */
const TABLE = `
  af afrikaans; am amharic; ar arabic; as assamese; az azerbaijani; ba bashkir; be belarusian; bg bulgarian;
  bn bengali,bangla; bo tibetan; br breton; bs bosnian; ca catalan,valencian; cs czech; cy welsh; da danish; de german;
  el greek; en english; es spanish,castilian; et estonian; eu basque; fa persian,farsi; fi finnish; fo faroese;
  fr french; gl galician; gu gujarati; ha hausa; haw hawaiian; he hebrew; hi hindi; hr croatian;
  ht haitian creole,haitian; hu hungarian; hy armenian; id indonesian; is icelandic; it italian; ja japanese;
  jw javanese,jv; ka georgian; kk kazakh; km khmer; kn kannada; ko korean; la latin; lb luxembourgish,letzeburgesch;
  ln lingala; lo lao; lt lithuanian; lv latvian; mg malagasy; mi maori; mk macedonian; ml malayalam; mn mongolian;
  mr marathi; ms malay; mt maltese; my myanmar,burmese; ne nepali; nl dutch,flemish; nn nynorsk; no norwegian,nb;
  oc occitan; pa punjabi,panjabi; pl polish; ps pashto,pushto; pt portuguese; ro romanian,moldavian,moldovan;
  ru russian; sa sanskrit; sd sindhi; si sinhala,sinhalese; sk slovak; sl slovenian; sn shona; so somali; sq albanian;
  sr serbian; su sundanese; sv swedish; sw swahili; ta tamil; te telugu; tg tajik; th thai; tk turkmen;
  tl tagalog,filipino,fil; tr turkish; tt tatar; uk ukrainian; ur urdu; uz uzbek; vi vietnamese; yi yiddish; yo yoruba;
  yue cantonese; zh chinese,mandarin`;

const NAMES = new Map(
  TABLE.split(";").map((entry) => {
    const [code = "", names = ""] = entry.trim().split(/ (.*)/);
    return [code, names.split(",")];
  }),
);

/** Those whose words have no spaces between them. */
export const UNSPACED: ReadonlySet<string> = new Set(["zh", "ja", "th", "lo", "my", "yue"]);

export function languageName(code: string): string {
  return NAMES.get(code)?.[0] ?? code;
}

const nameOf = (tag: string): string => new Intl.DisplayNames("en", { type: "language" }).of(tag)?.toLowerCase() ?? tag;

/** Which of `codes` is meant by a code such as `de`, `deu`, `pt-BR` or `en_US.UTF-8`, or by an English name. */
export function findLanguage(typed: string, codes: readonly string[]): string | undefined {
  const find = (word: string): string | undefined =>
    codes.find((code) => code === word || NAMES.get(code)?.includes(word));
  const whole = typed.trim().toLowerCase();
  const tag = /^[a-z]{2,3}(?=$|[-_])/.exec(whole)?.[0];
  // The runtime knows the names of codes of three letters, and of old ones.
  return find(whole) ?? (tag === undefined ? undefined : (find(tag) ?? find(nameOf(tag))));
}
