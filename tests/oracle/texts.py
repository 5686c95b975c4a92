"""Texts that tokenizers tend to disagree on."""

PROSE = (
    "The lighthouse keeper climbed the stairs at dusk, counting them as she always did. There were 142, and the last"
    " twelve were iron. From the top she could see the ferry turn for home, and behind it the weather coming in."
)

TEXTS = [
    PROSE,
    "Hello world",
    " leading space",
    "  two leading, two trailing  ",
    "tabs\tand\t\ttabs\n\n\nnewlines\r\nand CRLF\r\n\r\n",
    "     \n \n\t \n    x",
    "I'm sure they'll say it's HE'S and We'Ve, 'tis rock'n'roll",
    "1 12 123 1234 12345 3.14159 1,000,000 2026-12-25 0x7fFF ٣٤٥ ½ ²",
    'def main(argv):\n    if x == {"a": [1, 2]}:\n        return f"{x!r}"  # done\n',
    "for (int i=0;i<n;++i){a[i]+=b->c;} // parseHTTPResponse(camelCase_snake)\n/* */\n",
    "https://example.com/a/b?c=d&e=f#g ./path/to/file.tar.gz\n/usr//bin",
    "naïve café déjà vu Straße İstanbul",
    "cafe\u0301 and n\u0303 decomposed, \ufb01 ligature, \uff21\uff22 wide",
    "Привет, мир! Γειά σου κόσμε",
    "你好，世界。こんにちは、世界！안녕하세요",
    "مرحبا بالعالم שלום עולם",
    "नमस्ते दुनिया สวัสดีชาวโลก",
    "😀 👩‍👩‍👧 🇫🇷 ✔️ 𝔘𝔫𝔦",
    "no\u00a0break\u2003em\u200bzero\u3000wide\u2028line\ufeffmark",
    "ÉCOLE CAFÉS ПолучитьЗначение",
    "!!! ??? ... --- ___ ``` ~~~ <<>> $%^&*",
    "a" * 70 + " " * 40 + "=" * 50,
]
