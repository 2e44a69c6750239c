"""The page of a bundle for WebGPU, in a real browser."""

import numpy as np
import onnx
import pytest

from tests.export.page.test_words import blank_page
from tests.support import ROOT, build, damaged_copy
from tests.support.page import WEBGPU, read_in_page, spoken, visit
from tests.support.text import CASES, hard_sentences
from voxkiln.eval.scorers.whisper import Whisper
from voxkiln.eval.text.accuracy import pooled_rate, word_errors
from voxkiln.export.page import text_rules
from voxkiln.runtime import load, verify
from voxkiln.runtime.audio.measures import snr_db
from voxkiln.runtime.engines.kokoro.package import GRAPH_GAIN, SPLIT
from voxkiln.runtime.engines.vits.voice import read_voice
from voxkiln.runtime.storage import read_json
from voxkiln.runtime.targets.cpu import Cpu
from voxkiln.runtime.text.inventory import ReadingSettings
from voxkiln.runtime.text.normaliser import Normaliser
from voxkiln.runtime.windows import Windowed

pytestmark = pytest.mark.real
# A fake of a faulty GPU: all that is read back from it is turned down by half.
DAMAGED_GPU = """
const mapped = GPUBuffer.prototype.getMappedRange;
GPUBuffer.prototype.getMappedRange = function (...range) {
  const bytes = mapped.apply(this, range);
  if (this.usage & GPUBufferUsage.MAP_READ) new Float32Array(bytes).forEach((x, at, all) => (all[at] = x / 2));
  return bytes;
};
"""
# A fake of a GPU that fails only on a real sentence. The probe is the first run that the page watches.
LATER_FAULT = """
const { pushErrorScope } = GPUDevice.prototype;
let runs = 0;
GPUDevice.prototype.pushErrorScope = function (scope) {
  pushErrorScope.call(this, scope);
  if (scope === "internal" && ++runs === 2) FAULT;
};
"""
WRITTEN = [
    "Dr. Lee paid $12.50 in 1987, at 9 a.m. on May 5.",
    "It was a \"good\" idea; wasn't it? The Zork's kiln is 12 km away.",
    "Add .5 litres, see example.com, and [[ ˈæpəl ]] or a [pear](/pˈɛɹ/).",
    "L",
    "IT fixed it. Take vitamin C. Doctors agree! Do they?\n\nYes… and no.",
]


def sentences_in_python(speaker, text, voice):
    for line in filter(lambda line: line.phonemes, speaker.read(text, voice=voice)):
        is_vits = speaker.bundle.manifest.family == "vits"
        yield from speaker.reader.sentences(line.words, ReadingSettings()) if is_vits else [line.phonemes]


def cases_in(*languages):
    return [typed for language, typed, _ in CASES if language in languages]


def same_ids(page, bundle, texts, voice=None):
    with load(bundle) as speaker:
        expected = {text: list(sentences_in_python(speaker, text, voice)) for text in texts}
    found = read_in_page(page, texts, voice)
    assert {
        text: [piece["phonemes"] for piece in pieces] for text, pieces in zip(texts, found, strict=True)
    } == expected
    for piece in (piece for pieces in found for piece in pieces):
        if (bundle / "config.json").is_file():
            assert piece["ids"] == [read_json(bundle / "config.json")["vocab"][symbol] for symbol in piece["phonemes"]]
        else:
            assert piece["ids"] == read_voice(bundle / "model.onnx.json").ids(piece["phonemes"])


def prose(shared_data):
    return (shared_data / "sentences" / "en.txt").read_text("utf-8").splitlines()


def test_vits_speaks_on_webgpu_and_reads_as_python_does(vits_page, shared_data):
    with visit(vits_page, WEBGPU) as page:
        assert page.locator("#runtime").inner_text() == "Runs on WebGPU, with fp32 weights and fp32 arithmetic."
        assert "good morning" in Whisper("base").transcribe(spoken(page, "Good morning."), "en").lower()
        assert "WebGPU" in page.locator("#runtime").inner_text()
        same_ids(page, vits_page, prose(shared_data) + WRITTEN + cases_in("en-us", "en-gb"))


def test_the_page_has_pythons_words_for_the_whole_table(vits_page):
    """Any bundle's scripts will do, since they are given each language's data here."""
    script = """async ([patterns, languages, cases]) => {
        const { Normaliser } = await import("./web/text/normaliser.js");
        const page = { patterns, lexicon: [] };
        const made = Object.entries(languages).map(([code, data]) => [code, new Normaliser(page, data)]);
        return cases.map(([code, typed]) => new Map(made).get(code).paragraphs(typed).join("\\n\\n"));
    }"""
    languages = {language: text_rules.normaliser_data(language) for language, _, _ in CASES}
    # The page interprets CLDR's rules for numbers itself.
    amounts = [*range(130), *(7**power for power in range(3, 17)), *(10**power for power in range(3, 13))]
    more = [(code, f"{n} km, {n} £, {n}e, {n}º, {n}th, 1/2/{1900 + n % 200}") for code in languages for n in amounts]
    cases = [*CASES, *((code, typed, Normaliser(code)(typed)) for code, typed in more)]
    with visit(vits_page, query="?provider=wasm") as page:
        found = page.evaluate(script, [text_rules.patterns(), languages, cases])
        assert [(*case, words) for case, words in zip(cases, found, strict=True) if words != case[2]] == []

        with pytest.raises(Exception, match="lacks the phoneme ʬ"):
            read_in_page(page, ["A [[ ʬˈɪl ]]."])
        # A speed beyond what the model bears is reached by compressing its speech.
        text = "The weather is very nice today, would you like to come with us?"
        usual = spoken(page, text)
        page.get_by_label("Speed").fill("2")
        fast = spoken(page, text)
        assert usual.seconds / fast.seconds == pytest.approx(2, rel=0.2)
        assert pooled_rate([word_errors(text, Whisper("base").transcribe(fast, "en"), "en")]) < 0.35


@pytest.mark.parametrize(
    ("flags", "in_worker", "reason"), [(WEBGPU, DAMAGED_GPU, "wrong result"), (["--disable-gpu"], "", "no WebGPU")]
)
def test_it_falls_back_and_still_speaks_on_a_phone(vits_page, tmp_path, flags, in_worker, reason):
    with visit(vits_page, flags, in_worker=in_worker, width=360) as page:
        assert reason in page.locator("#fallback").inner_text()
        assert page.locator("#runtime").inner_text() == "Runs on WebAssembly, with fp32 weights and fp32 arithmetic."
        text = "The weather is very nice today. Would you like to come with us?"
        assert pooled_rate([word_errors(text, Whisper("base").transcribe(spoken(page, text), "en"), "en")]) < 0.2
        assert page.evaluate("document.documentElement.scrollWidth") <= 360
        page.screenshot(path=tmp_path / "phone.png")


@pytest.mark.parametrize(
    ("fault", "reason"),
    [("this.createBuffer({ size: 4, usage: 0 })", "WebGPU reported an error"), ("this.destroy()", "device was lost")],
)
def test_speech_from_a_failed_device_is_made_again_on_webassembly(kokoro_page, fault, reason):
    with visit(kokoro_page, WEBGPU, in_worker=LATER_FAULT.replace("FAULT", fault)) as page:
        assert "Runs on WebGPU" in page.locator("#runtime").inner_text()
        assert np.abs(spoken(page, "Hi.").samples).max() > 0.001
        assert reason in page.locator("#fallback").inner_text()
        assert "Runs on WebAssembly" in page.locator("#runtime").inner_text()


def test_a_decoder_with_a_node_for_the_cpu_does_not_count_as_webgpu(kokoro_page, tmp_path):
    def add_a_node(copy):
        decoder = onnx.load(copy / "decoder.onnx")
        decoder.graph.node.append(onnx.helper.make_node("Softsign", ["waveform"], ["unread"]))
        decoder.graph.output.append(onnx.helper.make_tensor_value_info("unread", onnx.TensorProto.FLOAT, None))
        onnx.save(decoder, copy / "decoder.onnx")

    with visit(damaged_copy(kokoro_page, tmp_path, add_a_node), WEBGPU) as page:
        assert "fallback to CPU EP has been explicitly disabled" in page.locator("#fallback").inner_text()


def test_a_long_sentence_is_cut_into_pythons_windows(kokoro_page, monkeypatch):
    script = """async () => {
        const { Files } = await import("./web/files.js");
        const one = Files.prototype.one;
        Files.prototype.one = async function (name) {
            const content = await one.call(this, name);
            if (name !== "web/page.json") return content;
            const page = JSON.parse(new TextDecoder().decode(content));
            return new TextEncoder().encode(JSON.stringify({ ...page, windows: [16, 2] }));
        };
        const speaker = await (await import("./web/voxkiln.js")).load("./", { provider: "wasm" });
        const [{ prototype }, results] = [(await import("./web/vendor/ort.js")).InferenceSession, []];
        const { run } = prototype;
        prototype.run = async function (inputs) {
            results.push(await run.call(this, inputs));
            return results.at(-1);
        };
        const { value } = await speaker.stream("The kiln is warm.").next();
        const features = Object.entries(results[0]).map(([name, { data, dims }]) => [name, Array.from(data), dims]);
        return [Array.from(value), features];
    }"""
    with blank_page(kokoro_page) as page:
        samples, features = page.evaluate(script)
    # The slightest rounding in the front moves the phase, so Python decodes the page's own features.
    inputs = {name: np.float32(data).reshape(dims) for name, data, dims in features if name in SPLIT[1].inputs}
    monkeypatch.setattr("voxkiln.runtime.windows.WINDOW_FRAMES", 16)
    monkeypatch.setattr("voxkiln.runtime.windows.MARGIN_FRAMES", 2)
    decoder = Cpu().open(kokoro_page / SPLIT[1].file)
    whole, cut = (graph.run(inputs)["waveform"][0] / GRAPH_GAIN for graph in (decoder, Windowed(decoder)))
    assert snr_db(cut, np.float32(samples)) > 65 > snr_db(whole, np.float32(samples))


def test_kokoro_offers_the_languages_that_it_can_read(kokoro_page, shared_data):
    with visit(kokoro_page, query="?provider=wasm") as page:
        assert "stand-in" in page.title()
        assert "Japanese is not offered" in page.locator("#absent").inner_text()
        assert page.locator("optgroup").count() == 7
        assert spoken(page, "Hi. [pause:1s]").seconds > 1
        hard = [typed for typed, _ in hard_sentences("en")]
        same_ids(page, kokoro_page, prose(shared_data) + WRITTEN + hard + cases_in("en-us"))
        for voice, *languages in (
            ("bf", "en-gb", "en-us"), ("ef", "es"), ("ff", "fr"), ("hf", "hi"), ("if", "it"), ("pf", "pt-br")
        ):  # fmt: skip
            same_ids(page, kokoro_page, cases_in(*languages), f"{voice}_random")
        spanish = (ROOT / "configs" / "sentences" / "es.txt").read_text("utf-8").splitlines()
        same_ids(page, kokoro_page, spanish, "ef_random")
        page.get_by_label("Text").fill("Привет")
        page.get_by_role("button", name="Speak").click()
        assert "cannot read the script" in page.locator("#error:not(:empty)").inner_text()


def test_a_changed_page_fails_its_bundle(kokoro_page, tmp_path):
    assert verify(kokoro_page, ["cpu"]).verdict != "failed"
    changed = damaged_copy(kokoro_page, tmp_path, lambda copy: (copy / "web" / "text" / "reader.js").write_text(""))
    assert verify(changed, ["cpu"]).verdict == "failed"


@pytest.mark.parametrize("family", ["kokoro", "supertonic"])
def test_a_stand_in_is_verified_on_webgpu(family, tmp_path):
    own = ("languages=en-gb", "page=false") if family == "kokoro" else ()
    bundle = build(family, tmp_path, "source=stand-in", "format=webgpu", "until=export", *own)
    assert (result := verify(bundle)).verdict == "verified on webgpu", result.why_not("webgpu")
