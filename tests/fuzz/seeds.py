"""Where each fuzzer starts: small, valid inputs that use every feature of a format. The sentences are model-written."""

from tests.fuzz.targets import FRONT_ENDS, READERS

_TEXTS = (
    "Dr. Lee paid $1,234.50 on 3/4/2021 at 10:30 a.m., the 2nd time in the U.S.A. (see www.example.com).",
    "# Title\n\n- **one** [[kˈɪln]]'s [kiln](/kˈɪln/)\n1. `two` [pause:0.5s]\n\n| a | b |\n|--|--|\n| 5 km | -3°C |",
    "Привет, 世界。नमस्ते! مرحبا؟ 안녕 שלום Ελλάδα ไทย かな é ½ XIV 😀",
    "\x1fa.\x1f \x1f1,\x1f \x1fé-\x1f",
    '<speak xml:lang="en-US"><p><s>&amp; <break time="1s"/><say-as interpret-as="date" format="mdy">3/4/2020</say-as>'
    '</s></p><sub alias="é">x</sub><phoneme ph="kˈɪln">kiln</phoneme> <prosody rate="+20%">go</prosody>.</speak>',
    '<speak><lang xml:lang="de"><say-as interpret-as="ordinal">3</say-as></lang><voice name="a"><![CDATA[<]]>&#233;'
    '<say-as interpret-as="characters">A1.</say-as><say-as interpret-as="telephone">+1 2</say-as></voice></speak>',
    "I'll close 'em. $1.5 M - R$ 5 mil, 5-10 km/h, 1½ l, 10^-3, x<5², 2024-03-05T10:30:00Z, 14h30, 3.º, am 3. Mai.",
    "Mon-Fri, code 123, +44 20 7946 0958. LET US com-\nmit.[1] ᴜs…\n\n```sh\nls\n\n```\n<!-- a --><b>✓</b> &lt;",
)
_CUES = "00:00:01,000 --> 00:00:02,500\n<i>ANN: Hello</i> &amp; [music] ♪ la ♪\n- Go on.\n\n"
_TABLES = (
    "a1|Dr. Lee has 2.|Doctor Lee has two.\na2|Yes, please.|Yes, please.\na3|No.|No.\n",
    'Title\nfile,speaker,text\nann/1.wav,ann,"Yes, ""please""."\nbob/1.wav,bob,"Two\nlines."\n',
    "0\ta1\t1.5\tann\tOne two.\n1\ta2\t2.5\tann\tThree four.\n2\ta4\t0.5\tbob\tFive.\n",
    "a1;你好。;ni3 hao3\na2;再见。;zai4 jian4\n",
)
_ROW = '{"text": "Go on.", "audio_path": "wavs/a1.wav", "speaker": "ann", "speaker_id": 0, "phonemes": ["g", "o"]}\n'

SEEDS = {
    "text": [bytes([index]) + text.encode() for index in range(len(FRONT_ENDS)) for text in _TEXTS],
    "reader": [bytes([index, index]) + text.encode() for index in range(len(READERS)) for text in _TEXTS],
    "lexicon": [
        "# A comment\nkiln\t/kˈɪln/\nNew York\tnew yawk\n東京\tとうきょう\n".encode(),
        '"say ""hi"""\t"hello, [[hˈaɪ]]"\r\nC#\tsee sharp\r\n'.encode("utf-16"),
        '"""a"""\t"# b"\ndon\'t\tdo not\n3.5\tthree and a half\n'.encode("utf-8-sig"),
    ],
    "subtitles": [
        f"\x001\n{_CUES}2\n{_CUES}".encode(),
        f"\x01WEBVTT\n\nNOTE a\n\nname\n{_CUES.replace(',', '.')}01:02.000 --> 01:03.000 line:0\n{{\\an8}}Hi".encode(),
        "\x02# Chapter 1\nIt was well-\nknown — « oui » ! 你好，世界。\n".encode(),
    ],
    "corpus": [*(f"\x00{table}".encode() for table in _TABLES), f"\x01{_ROW}{_ROW.replace('a1', 'a2')}".encode()],
}
