"""Each input with which a fuzzer found a fault, and the seeds, which keep the targets working between runs."""

import pytest

from tests.fuzz.seeds import SEEDS
from tests.fuzz.targets import TARGETS

FINDINGS = {
    "a space inside the quotation marks of a reading": ("lexicon", b'\xef\xbb\xbf""""\t"# b "'),
    "a quoted reading of nothing but a space": ("lexicon", b'?"\t"\x1e"'),
    "a table in the first line of a later block": ("reader", b"\x00\x05Title\n\n\x00** [[kAk]] |\n|--|\n| 5 km |"),
}


@pytest.mark.parametrize("finding", FINDINGS)
def test_a_finding_stays_fixed(finding, tmp_path):
    name, data = FINDINGS[finding]
    TARGETS[name](data, tmp_path)


@pytest.mark.parametrize("name", TARGETS)
def test_the_seeds_find_nothing(name, tmp_path):
    for seed in SEEDS[name][:8]:
        TARGETS[name](seed, tmp_path)
