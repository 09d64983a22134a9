"""The tokens that tell Whisper its language and its task."""

from tokenizers import Tokenizer

from tfcourse.checkpoints.architecture import Settings
from tfcourse.checkpoints.tokenization.added_tokens import AddedTokens
from tfcourse.utils.errors import UserError

# Each language's code and names, in the order that their tokens follow <|startoftranscript|>.
_LANGUAGES = """
en/english zh/chinese/mandarin de/german es/spanish/castilian ru/russian ko/korean fr/french
ja/japanese pt/portuguese tr/turkish pl/polish ca/catalan/valencian nl/dutch/flemish ar/arabic
sv/swedish it/italian id/indonesian hi/hindi fi/finnish vi/vietnamese he/hebrew uk/ukrainian
el/greek ms/malay cs/czech ro/romanian/moldavian/moldovan da/danish hu/hungarian ta/tamil
no/norwegian th/thai ur/urdu hr/croatian bg/bulgarian lt/lithuanian la/latin mi/maori ml/malayalam
cy/welsh sk/slovak te/telugu fa/persian lv/latvian bn/bengali sr/serbian az/azerbaijani
sl/slovenian kn/kannada et/estonian mk/macedonian br/breton eu/basque is/icelandic hy/armenian
ne/nepali mn/mongolian bs/bosnian kk/kazakh sq/albanian sw/swahili gl/galician mr/marathi
pa/punjabi/panjabi si/sinhala/sinhalese km/khmer sn/shona yo/yoruba so/somali af/afrikaans
oc/occitan ka/georgian be/belarusian tg/tajik sd/sindhi gu/gujarati am/amharic yi/yiddish lo/lao
uz/uzbek fo/faroese ht/haitian_creole/haitian ps/pashto/pushto tk/turkmen nn/nynorsk mt/maltese
sa/sanskrit lb/luxembourgish/letzeburgesch my/myanmar/burmese bo/tibetan tl/tagalog mg/malagasy
as/assamese tt/tatar haw/hawaiian ln/lingala ha/hausa ba/bashkir jw/javanese su/sundanese
yue/cantonese
"""
LANGUAGE_OFFSETS = {
    name.replace("_", " "): offset
    for offset, names in enumerate(_LANGUAGES.split(), start=1)
    for name in names.split("/")
}


def prefix_ids(backend: Tokenizer, tokens: AddedTokens, settings: Settings) -> list[int]:
    """The ids that go before every text."""

    def id_of(name: str) -> int:
        for content in (f"<|{name}|>", str(tokens.named.get("unk_token"))):
            if (number := backend.token_to_id(content)) is not None:
                return number
        raise UserError(f"The vocabulary has no <|{name}|>, and there is no unk_token.")

    ids = [id_of("startoftranscript")]
    if language := settings.get("language", ""):
        offset = LANGUAGE_OFFSETS.get(language.lower())
        if offset is None or backend.id_to_token(ids[0] + offset) is None:
            raise UserError(f"This Whisper has no token for language={language!r}.")
        ids.append(ids[0] + offset)
    settings.only("task", "transcribe", "translate")
    if task := settings.get("task"):
        ids.append(id_of(task))
    if not settings.get("predict_timestamps", False):
        ids.append(id_of("notimestamps"))
    return ids
