"""The server's figures: latency and overhead on a real voice, and 500 requests on small ones. They need Linux."""

import random
import statistics
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.support import omnivoice as omnivoice_support
from tests.support.kokoro import sentences
from tests.support.serve import FORMATS, SPEECH, decoded, serve_command, until
from voxkiln.runtime import load

pytestmark = pytest.mark.acceptance
ROUNDS = 6


def test_audio_starts_early_and_the_server_adds_little(ljspeech_voice, tmp_path):
    text = " ".join(sentences("en")[:10])
    alone, served = [], {format: [] for format in FORMATS}
    with serve_command(tmp_path / "log", ljspeech_voice) as server, load(ljspeech_voice) as speaker:
        for _ in range(ROUNDS):
            began = time.perf_counter()
            list(speaker.stream(text, seed=1))
            alone.append(time.perf_counter() - began)
            for format in FORMATS:
                began = time.perf_counter()
                body = {"input": text, "seed": 1, "response_format": format, "stream": True}
                reply = server.send(SPEECH, body).getresponse()
                # More than any format's header.
                reply.read(1000)
                first = time.perf_counter() - began
                reply.read()
                served[format].append((time.perf_counter() - began, first))
    # Other work on the machine only ever adds time, so the quickest run of each is compared.
    quickest = {format: min(runs) for format, runs in served.items()}
    figures = {format: (first / total, total / min(alone) - 1) for format, (total, first) in quickest.items()}
    for format, (first, added) in figures.items():
        print(f"{format}: first audio at {first:.1%} of the time; {added:+.1%} on the engine's {min(alone):.2f} s")
    assert all(first < 0.2 and added < 0.05 for first, added in figures.values())


def resident_megabytes(process):
    return int(Path(f"/proc/{process.pid}/statm").read_text().split()[1]) * 4096 / 1e6


def test_500_requests_from_16_clients(tiny_voice, kokoro_stand_in, supertonic_dynamic, tmp_path):
    bundles = {"tiny": tiny_voice, "koko": kokoro_stand_in(), "super": supertonic_dynamic}
    bundles["omni"] = omnivoice_support.bundle()
    mix = [("tiny", "en"), ("koko", "en"), ("koko", "es"), ("super", "ko"), ("super", "ja"), ("omni", "zh")]
    chance = random.Random(0)
    orders = []
    for seed in range(500):
        model, language = chance.choice(mix)
        text = " ".join(line[:30] + "." for line in chance.sample(sentences(language), 2))
        settings = {"steps": 2} if model in ("super", "omni") else {}
        orders.append({"model": model, "input": text, "language": language, "seed": seed, "settings": settings})
    leavers = set(chance.sample(range(500), 75))
    memory, health, done = [], [], threading.Event()

    with serve_command(
        tmp_path / "log", *(f"{name}={path}" for name, path in bundles.items()), "--queue", 10
    ) as server:

        def client(order):
            connection = server.send(SPEECH, order | {"response_format": "wav"})
            try:
                if order["seed"] in leavers:
                    # Half leave at once, and half when the audio starts.
                    return ("left" if order["seed"] % 2 else connection.getresponse() and "left"), b""
                reply = connection.getresponse()
                return reply.status, reply.read()
            finally:
                connection.close()
                memory.append(resident_megabytes(server.process))

        def watch():
            while not done.wait(0.1):
                began = time.perf_counter()
                assert server.ask("/health").json()["ok"]
                health.append(time.perf_counter() - began)

        with ThreadPoolExecutor(1) as watcher, ThreadPoolExecutor(16) as clients:
            watching = watcher.submit(watch)
            try:
                replies = list(clients.map(client, orders))
            finally:
                done.set()
            watching.result()
        until(lambda: server.requests() == 0)

    statuses = Counter(status for status, _ in replies)
    print(f"{dict(statuses)}; MB after each 100: {[round(memory[n]) for n in range(99, 500, 100)]}")
    print(f"/health {len(health)} times: median {statistics.median(health):.3f} s, slowest {max(health):.3f} s")
    assert statuses.keys() <= {200, 503, "left"} and statuses[200] > 250
    assert all(b'"overloaded"' in content for status, content in replies if status == 503)
    assert max(memory[400:]) < 1.05 * max(memory[100:200]) and max(health) < 2
    assert "Traceback" not in (tmp_path / "log").read_text()
    speakers = {name: load(path) for name, path in bundles.items()}
    for order, (status, content) in zip(orders, replies, strict=True):
        if status == 200:
            given = {"language": order["language"], "seed": order["seed"], **order["settings"]}
            expected = speakers[order["model"]].speak(order["input"], **given).samples
            np.testing.assert_allclose(decoded(content, "wav")[0], expected.clip(-1, 1), atol=1e-4)
