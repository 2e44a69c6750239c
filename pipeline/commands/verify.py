import json
from argparse import Namespace

from voxkiln.pipeline.output.outcome import check_line, exit_code
from voxkiln.runtime import verify


def run(arguments: Namespace) -> int:
    named = [arguments.target] if arguments.target else []
    verification = verify(arguments.bundle, named)
    if arguments.json:
        print(json.dumps(verification.as_json(), indent=2))
    else:
        for check in verification.checks:
            print(check_line(check))
        print(f"{verification.bundle.label}: {verification.verdict}")
    return exit_code(verification.checks, verification, named)
