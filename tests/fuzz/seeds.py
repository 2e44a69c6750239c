"""Where each fuzzer starts: small, valid inputs that use every feature of a format. The sentences are model-written."""

import gzip
import io

import av
import numpy as np
import pyarrow
from pyarrow import parquet

from tests.fuzz.targets import FRONT_ENDS, READERS
from voxkiln.runtime.audio.files import READABLE_SUFFIXES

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
_NAMED = "; A comment\na1: Go on.\nwavs/a2: [a tone]\n"
_LAYOUTS = (
    b'client_id\tpath\tsentence\tup_votes\nann\ta1.mp3\t"Go" on.\t2\nbob\ta2.mp3\tYes.\t3\n',
    b'{"file_name": "wavs/a1.wav", "text": "Go.", "sid": 1}\n{"file_name": "a2", "text": "\\u00e9", "sid": 2.0}',
    b'{"audio_filepath": "wavs/a1.wav", "text": "Go.", "offset": 0.25, "duration": 0.5}\n{"audio_filepath": "/a2.wav"}',
    b"r wavs/a1.wav\ns cat wavs/a2.wav |\x1eu Go on.\nv Yes.\x1eu ann\nv bob\x1eu r 0 0.5\nv s 0.5 -1",
    b"Go on.\n\x1e0 10 a\n10 20 b\n",
    _NAMED.encode(),
    gzip.compress(_NAMED.encode(), mtime=0),
)
_TIMED = (
    "WEBVTT\n\n00:01.000 --> 00:02.000\n<v Ann>a<00:01.500><c> b</c>\n\n00:02.000 --> 00:03.000\na b\n>> BO: (a) -5",
    "0:00:01.000,0:00:02.000\nSpeaker 2: x < 5[br]- Yes.\n\n",
    "[Script Info]\n[V4+ Styles]\n[Events]\nDialogue: 0,0:00:01.00,0:00:02.00,Default,Ann,0,0,0,,{\\i1}Go\\Non.\n",
    '1.0\t2.5\tGo on.\n\\\t1.0\t2.0\n3,0;4,0;"Yes; no."\n',
    '"ooTextFile"\n"TextGrid"\n0 2 <exists> 2\n"IntervalTier" "words" 0 2 1 0 1 "a ""b"""\n"TextTier" "c" 0 2 1 1 "d"',
)


def _parquet(audio):
    table = pyarrow.Table.from_pylist([{"audio": audio, "text": "Go on.", "speaker": 1}])
    parquet.write_table(table, file := io.BytesIO(), compression="none", store_schema=False, write_statistics=False)
    return file.getvalue()


def _audio(suffix, format, codec):
    with av.open(file := io.BytesIO(), "w", format=format) as container:
        track = container.add_stream(codec, 16_000, layout="mono")
        frame = av.AudioFrame.from_ndarray(np.linspace(-1, 1, 160, dtype=np.float32)[None], "flt", "mono")
        frame.sample_rate = 16_000
        container.mux([*track.encode(frame), *track.encode(None)])
    return bytes([READABLE_SUFFIXES.index(suffix)]) + file.getvalue()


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
        *(f"\x02{text}".encode() for text in _TIMED),
    ],
    "corpus": [*(f"\x00{table}".encode() for table in _TABLES), f"\x01{_ROW}{_ROW.replace('a1', 'a2')}".encode()],
    "layouts": [bytes([index]) + content for index, content in enumerate(_LAYOUTS)],
    "parquet": [
        _parquet(audio)
        for audio in ("a1.wav", {"bytes": b"RIFF", "path": "a.wav"}, {"array": [0.5], "sampling_rate": 8})
    ],
    "audio": [
        _audio(".g722", "g722", "g722"),
        _audio(".wav", "wav", "g722"),
        _audio(".aac", "adts", "aac"),
        _audio(".wv", "wv", "wavpack"),
    ],
}
