from argparse import Namespace
from pathlib import Path

from voxkiln.pipeline.config.assignments import assignments, is_assignment
from voxkiln.pipeline.evaluating import run_eval
from voxkiln.pipeline.output.outcome import conclude


def run(arguments: Namespace) -> int:
    # A bundle from a sweep can have = in its path.
    names = [word for word in arguments.words if Path(word).exists() or not is_assignment(word)]
    given = assignments(word for word in arguments.words if word not in names)
    given |= {"target": arguments.target} if arguments.target else {}
    return conclude([run_eval(names, given)], as_json=arguments.json)
