"""What the page can ask for. Long work is done by the ordinary commands, which run as child processes."""

import shutil
import tempfile
from collections import Counter
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import asdict
from functools import cached_property
from os.path import normpath
from pathlib import Path
from typing import Any, Literal

from voxkiln.runtime import Speech
from voxkiln.runtime.errors import InputError
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.train.corpus.layouts.locating import find_listing
from voxkiln.train.corpus.preprocessed import described_voice
from voxkiln.train.corpus.sentences import read_sentences
from voxkiln.train.review.entries import STATUSES, Entry
from voxkiln.train.studio import prompts, takes, voice
from voxkiln.train.studio.editing.history import Change, History
from voxkiln.train.studio.editing.table import Conflict
from voxkiln.train.studio.findings import removals
from voxkiln.train.studio.jobs import Job
from voxkiln.train.studio.listener import Listener, Task
from voxkiln.train.studio.long_recordings import bring_in
from voxkiln.train.studio.options import StudioOptions, checking_keys, corpus_keys
from voxkiln.train.studio.review import Review

Edit = Literal["edit", "leave-out", "take-back", "approve"]
JobName = Literal["check", "segment", "build"]


class Studio:
    def __init__(self, corpus: Path, keys: Mapping[str, str]) -> None:
        self.options, self.keys = StudioOptions.from_keys(keys), corpus_keys(keys)
        self.corpus, folder = corpus, Path(normpath(corpus.absolute()))
        self._dataset, history = described_voice(find_listing(folder, self.options.metadata.file)), History(folder)
        language = self.options.language or (self._dataset and self._dataset.language) or history.language
        self.language = normal_code(language) if language else None
        if self.language:
            self.keys["language"] = self.language
        self.review = Review(folder, self.options, self.keys, history)
        self.out = (self.options.out or Path("out", folder.resolve().name)).expanduser()
        self.jobs: dict[JobName, Job] = {}
        # A check that fails is not started again until the transcript file changes.
        self._digest_at_check: str | None = None
        self._has_answered = False
        self._own = (read_sentences(file), file.name) if (file := self.options.sentences) else None
        # A check that is still good has shown that the language and the lexicon can be used.
        if self.language and (self.review.has_unchecked_rows or not self.review.entries()):
            _ = self._read
        self._start_listener()
        self.scratch = Path(tempfile.mkdtemp(prefix="voxkiln-studio-"))
        self.voice = voice.Voice(self.out, self.scratch)
        if self.review.has_unchecked_rows:
            self.check()

    def close(self) -> None:
        for job in self.jobs.values():
            job.stop()
        for job in self.jobs.values():
            job.wait()
        if self.review.listener:
            self.review.listener.close()
        shutil.rmtree(self.scratch, ignore_errors=True)

    def state(self) -> dict[str, Any]:
        review, listener = self.review, self.review.listener
        with review.lock:
            review.follow_file()
            if review.digest != self._digest_at_check and review.has_unchecked_rows:
                self.check()
        # Loading Whisper takes seconds of the processor, so that waits until the page is up and asks again.
        if self._has_answered:
            self._wake()
        self._has_answered = True
        version, entries, newest = review.version, review.entries().values(), self.voice.newest()
        counts, last = Counter(entry.status for entry in entries), next(reversed(self._undoable()), None)
        return {
            "version": version,
            "name": review.folder.resolve().name,
            "language": self.language,
            "languages": prompts.built_in_languages(),
            "read_only": review.read_only,
            "problem": review.problem,
            "stops": review.stops if review.is_checked else None,
            "checked": review.is_checked,
            "counts": {status: counts[status] for status in STATUSES},
            "seconds": sum(entry.seconds or 0 for entry in entries if entry.status in ("doubtful", "fine")),
            "speakers": sorted({entry.speaker for entry in entries if entry.speaker}),
            "methods": {method.name: method.seconds for method in voice.methods_for(self.language)},
            "not_heard_since": listener.obstacle if listener else "the language is not set",
            "unheard": len(review.unheard()) if listener and not listener.obstacle else 0,
            "undo": last and {"number": last.number, "summary": last.summary},
            "jobs": {name: job.as_json() for name, job in self.jobs.items()},
            "voice": newest and {"folder": str(newest[0]), "built": newest[1] // 1_000_000},
        }

    def set_language(self, language: str) -> None:
        from voxkiln.train.corpus.conventions import chosen_front_end

        language = normal_code(language)
        chosen_front_end(self.options.phonemizer, language, None, self._dataset)
        with self.review.lock:
            # The language is only a convenience for the next time, and the corpus may be on a read-only disk.
            with suppress(OSError):
                self.review.folder.mkdir(parents=True, exist_ok=True)
                self.review.history.add(Change(action="language", summary="Set the language", text=language))
            self.language = self.keys["language"] = language
            for name in ("_read", "_prompts"):
                vars(self).pop(name, None)
            self._start_listener()
        if earlier := self.jobs.get("check"):
            earlier.stop()
            earlier.wait()
        self.check()

    def offer(self) -> dict[str, Any]:
        rows = sorted(self.review.entries().values(), key=lambda entry: entry.line or 0)
        return asdict(self._prompts.offer([row.text for row in rows if not row.left_out]))

    def use_sentences(self, file: Path) -> None:
        self._own = read_sentences(file), file.name
        vars(self).pop("_prompts", None)

    def record(self, take: Speech, text: str, speaker: str | None, again: tuple[str, str] | None) -> str | None:
        """`again` is the key and the text of the row that this take is for. Returns the take's key."""
        doubts = takes.doubts_about(take)
        with self.review.editing() as editor:
            if again:
                row = editor.record_again(self._row(*again), take, text, doubts)
            else:
                row = editor.record(take, text, speaker, doubts)
            self._examine(row)
        return self._key_after_change(row)

    def edit(self, action: Edit, key: str, seen: str, text: str) -> str | None:
        """Returns the clip's key after the change."""
        with self.review.editing() as editor:
            entry = self.review.entry(key, seen) if action == "take-back" else self._row(key, seen)
            row = entry
            if action == "edit":
                self._examine(row := editor.set_text(entry, text), earlier=entry)
            elif action == "leave-out":
                editor.leave_out(entry)
            elif action == "approve":
                editor.approve(entry)
            elif not entry.left_out:
                raise InputError(f"{entry.id} is in the corpus already.")
            elif removal := removals(editor.table.entries, self.review.changes).get(entry.id):
                editor.put_back(removal)
                self._examine(row)
            else:
                self._examine(row := editor.take_back(entry, text, None))
        return self._key_after_change(row)

    def undo(self, number: int) -> None:
        with self.review.editing() as editor:
            if (last := next(reversed(self._undoable()), None)) is None or last.number != number:
                raise Conflict("Another tab has made a change since. Look at what Undo now says, and try again.")
            editor.undo(last)

    def check(self) -> None:
        def learn(_: int) -> None:
            self.review.take_saved_check()
            # Recordings may have been added or replaced, which the transcript file does not show.
            if self.review.has_unchecked_rows or any(not row.audio for row in self.review.entries().values()):
                self.review.follow_file(always=True)

        if any(not entry.left_out for entry in self.review.entries().values()):
            keys = (f"{key}={value}" for key, value in checking_keys(self.keys).items())
            with suppress(Conflict):
                self._start("check", ["check", str(self.review.folder), *keys, "eval.whisper=null", "--json"], learn)
                self._digest_at_check = self.review.digest

    def segment(self, recording: Path, text: Path | None, speaker: str | None) -> None:
        def add(code: int) -> str | None:
            if code:
                return None
            with self.review.editing() as editor:
                summary = bring_in(out, editor, speaker)
                self.review.findings.read_accounts()
            shutil.rmtree(recording.parent, ignore_errors=True)
            return summary

        if reason := self.review.read_only:
            raise InputError(reason)
        out = recording.with_name("clips")
        words = [str(recording), f"language={self._language()}", f"out={out}", *[f"text={text}"] * bool(text)]
        if "whisper" in self.options.model_fields_set:
            words.append(f"whisper={self.options.whisper or 'null'}")
        self._start("segment", ["segment", *words], add)

    def build_words(self, method: str, more: str) -> list[str]:
        if method not in (each.name for each in voice.methods_for(self._language())):
            raise InputError(f"A voice in {self.language} cannot be built as {method!r}.")
        return voice.build_words(method, self.corpus, self.keys, self.out, more)

    def build(self, method: str, more: str) -> None:
        self.voice.close()
        self._start("build", self.build_words(method, more))

    def _start(self, name: JobName, words: list[str], then: Callable[[int], str | None] | None = None) -> None:
        with self.review.lock:
            if name in self.jobs and self.jobs[name].is_running:
                raise Conflict(f"`voxkiln {name}` is running already. Wait for it, or stop it.")
            self.jobs = self.jobs | {name: Job(words, then)}

    def _language(self) -> str:
        if not self.language:
            raise InputError("Choose the language first.")
        return self.language

    def _row(self, key: str, seen: str) -> Entry:
        if (entry := self.review.entry(key, seen)).left_out:
            raise InputError(f"{entry.id} is left out. Take it back first.")
        return entry

    def _undoable(self) -> list[Change]:
        return [change for change in self.review.changes if change.action != "language"]

    def _examine(self, row: Entry, earlier: Entry | None = None) -> None:
        # The change is saved by now. If the cache's disk is full, the row is only left unchecked.
        with suppress(OSError):
            self.review.examine(row, self._read, earlier)

    def _key_after_change(self, row: Entry) -> str | None:
        self._wake()
        return self.review.key_of(row)

    def _wake(self) -> None:
        if self.review.listener:
            self.review.listener.wake()

    def _start_listener(self) -> None:
        def next_task() -> Task | None:
            tasks = self.review.unheard()
            # A build has more use for the processor than old clips have.
            is_building = "build" in self.jobs and self.jobs["build"].state == "running"
            return next((task for task in tasks if task.is_take or not is_building), None)

        if self.review.listener:
            self.review.listener.close()
        if self.language:
            model = None if self.options.phonemizer == "phonemes" else self.options.whisper
            self.review.listener = Listener(self.review.folder, model, self.language, next_task)

    @cached_property
    def _read(self) -> Callable[[str], str] | None:
        if not self.language:
            return None
        # A corpus that has been checked opens sooner without the text front end.
        from voxkiln.train.corpus.conventions import chosen_front_end, transcript_reader

        name = self.options.phonemizer or checking_keys({"language": self.language}).get("phonemizer")
        front_end = chosen_front_end(name, self.language, None, self._dataset)[1]
        return transcript_reader(front_end, self.language, self.options.lexicon)

    @cached_property
    def _prompts(self) -> prompts.Prompts:
        sentences, source = self._own or (prompts.built_in(self._language()), None)
        return prompts.Prompts(sentences, source, prompts.sound_reader(self._language(), self._read or str))
