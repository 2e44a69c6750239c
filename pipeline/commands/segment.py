import json
from argparse import Namespace
from pathlib import Path

from voxkiln.pipeline.config.assignments import assignments, is_assignment
from voxkiln.pipeline.output.overlap import check_out
from voxkiln.pipeline.running.cache import Cache, locked
from voxkiln.runtime.console import counted, duration, warn
from voxkiln.runtime.errors import CheckFailed, InputError
from voxkiln.runtime.extras import require_extra
from voxkiln.runtime.options import parse
from voxkiln.runtime.storage import cache_folder, digest
from voxkiln.runtime.text.language_codes import normal_code
from voxkiln.train.corpus.loose_audio import audio_in
from voxkiln.train.segmenting.segmenting import SegmentOptions, segment
from voxkiln.train.segmenting.writing import PAGE, check_replaceable, write_corpus

# The share of the speech that can be left out without a warning.
MOST_LEFT_OUT = 0.25


def run(arguments: Namespace) -> int:
    keys = [word for word in arguments.words if is_assignment(word) and not Path(word).exists()]
    options = parse(
        SegmentOptions, {key: None if value == "null" else value for key, value in assignments(keys).items()}
    )
    options = options.model_copy(update={"language": normal_code(options.language), "out": options.out.expanduser()})
    files = [file for word in arguments.words if word not in keys for file in _recordings(Path(word).expanduser())]
    if not files:
        raise InputError("There is no recording. Give audio or video files, or a folder of them.")
    if options.whisper or options.find_turns:
        require_extra("eval", "Without whisper=null, segment" if options.whisper else "find_turns=true")
    check_out(out := options.out)
    if inside := next(
        (file for file in (*files, options.text) if file and file.resolve().is_relative_to(out.resolve())), None
    ):
        raise InputError(f"This command reads {inside}, and would replace {out}. Choose another out=.")
    lock = cache_folder() / "locks" / digest(str(out.resolve()))
    with locked(lock, f"another run into {out}"), Cache(cache_folder()).workspace() as scratch:
        check_replaceable(out)
        result = segment(files, options, scratch)
        if not result.clips:
            raise CheckFailed(f"No clip could be made: {result.stretches[0].left_out}. Check text= and language=.")
        account = write_corpus(result, out)
    lost = sum(each.end - each.start for each in result.stretches if each.left_out)
    if lost > MOST_LEFT_OUT * (lost + account["seconds_kept"]):
        warn(f"{duration(lost)} of speech is in no clip. Check that text= and language= are this recording's.")
    doubtful = sum(bool(clip.doubts) for clip in result.clips)
    words = f", and {account['words_kept']} of {account['words']} words" if result.words else ""
    summary = (
        f"{counted(len(result.clips), 'clip')} ({doubtful} doubtful) hold {account['seconds_kept'] / 60:.1f} of "
        f"{account['seconds'] / 60:.1f} minutes{words}\n{result.method}\ncorpus: {out}\npage: {out / PAGE}"
    )
    print(json.dumps(account, indent=2) if arguments.json else summary)
    return 0


def _recordings(path: Path) -> list[Path]:
    if not path.exists():
        raise InputError(f"{path} does not exist. Check the path.")
    return audio_in(path, videos=True) if path.is_dir() else [path]
