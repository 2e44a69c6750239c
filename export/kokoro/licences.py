"""The licences of everything that a Kokoro bundle holds."""

from collections.abc import Collection
from importlib import metadata

from voxkiln.runtime.bundle.manifest import Licence

APACHE, NOTICE = "licenses/Apache-2.0.txt", "licenses/NOTICE.txt"
# Each key is a prefix of the names of the embedded files that the licence covers.
_EMBEDDED = {
    "espeak-ng-data/": Licence(
        covers="the embedded eSpeak NG data",
        terms="GPL-3.0-or-later; the source and the licence are at github.com/espeak-ng/espeak-ng",
    ),
    "unidic/": Licence(covers="the embedded UniDic dictionary", terms="BSD-3-Clause", file="licenses/UniDic.txt"),
    "g2p/ja": Licence(covers="the embedded Japanese word list, from misaki", terms="Apache-2.0", file=APACHE),
    "g2p/zh": Licence(
        covers="the embedded Mandarin tables, from pypinyin and from jieba (copyright 2013 Sun Junyi)",
        terms="MIT",
        file="licenses/MIT.txt",
    ),
}
# Each licence text is copied from an installed package that has that licence.
_TEXTS = {
    APACHE: ("voxkiln", "LICENSE"),
    "licenses/UniDic.txt": ("unidic-lite", "LICENSE.unidic"),
    "licenses/MIT.txt": ("pypinyin", "LICENSE.txt"),
}


def licences(embedded: Collection[str]) -> list[Licence]:
    terms = "Apache-2.0 for Kokoro 82M and its voices, by hexgrad; a fine-tune may add the terms of its recordings"
    model = Licence(covers="the weights and voices", terms=terms, file=APACHE)
    return [model, *(licence for start, licence in _EMBEDDED.items() if any(n.startswith(start) for n in embedded))]


def licence_files(held: Collection[Licence]) -> dict[str, bytes]:
    files = {NOTICE: "".join(f"For {licence.covers}: {licence.terms}.\n" for licence in held).encode()}
    for name in {licence.file for licence in held if licence.file}:
        package, file = _TEXTS[name]
        # In a source checkout a package has a second metadata folder, which holds no licence, so all are searched.
        records = metadata.distributions(name=package)
        texts = (record.read_text(place) for record in records for place in (f"licenses/{file}", file))
        files[name] = next(filter(None, texts), f"See {file} in the {package} package.\n").encode()
    return files
