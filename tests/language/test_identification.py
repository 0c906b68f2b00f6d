import pytest

from bee_audit.language.identification import detect_language

ENGLISH = ["The parcel came late and the box was torn.", "I would buy this again for my sister."]
SPANISH = ["El paquete llegó tarde y la caja estaba rota.", "Lo compraría otra vez para mi hermana."]
SLANG = "lol ok|omg ur so dumb|wtf bro|gonna b late|thx m8|nah fam|lmao|u up?|idk tbh|brb|yasss queen|luv u|good|meh"


@pytest.mark.parametrize(
    ("texts", "language"),
    [
        (ENGLISH, "en"),
        (SPANISH, "es"),
        (SLANG.split("|") * 30, "en"),
        (["muy bueno", "no me gusta", "mala calidad", "gracias", "no funciona"], "es"),
        (["很好", "不好用", "质量太差了"], "zh"),
        ([f"@maria_{n} https://example.org/de/{n} #bonjour {ENGLISH[0].upper()}" for n in range(9)], "en"),
        (ENGLISH * 900 + SPANISH * 100, "en"),
        (ENGLISH * 666 + SPANISH * 334, "es"),
        (["123", "", "👍"], "en"),
        ([], "en"),
    ],
)
def test_detect_language_returns_majority_language(texts, language):
    assert detect_language(texts) == language
