"""What a plain Job hashes of a spec, and the kinds that configs record."""

import dataclasses
import pickle
import random
import subprocess
import sys
import tarfile
import textwrap

import pytest

from runtime import specs
from runtime.config.loading import load_config
from runtime.specs import BeamSearch, Conformer, Ctc, Encoder, SpecError
from runtime.specs._base import KINDS
from runtime.specs._render import render_config
from runtime.specs.configs.training import InitializeConfig
from sisyphus.hash import short_hash
from tests.support import ROOT, missing

SAMPLES = """
from runtime.specs import *
from sisyphus.hash import short_hash
from sisyphus import tk

class Wider(Conformer, kind="test-wider/3"):
    factor: int = 2

encoder, decoder = Conformer(layers=2, dim=8, heads=2), TransformerDecoder(layers=1, dim=8, heads=2)
vocabulary = Vocabulary(file=tk.Path("/v"), unit="char")
source = HuggingFace(name="a/b")
trained = TrainedModel(model_def=NeuralLm(decoder=LstmDecoder(layers=1, dim=4)), vocabulary=vocabulary, checkpoint="c")
schedules = Constant(rate=1), OneCycle(peak=1), InverseSqrt(peak=1, warmup_steps=2), PerEpoch(rates=[1]), Newbob(rate=1)
for spec in [
    Ctc(encoder=encoder, spec_augment=SpecAugment()),
    Ctc(encoder=Wider(layers=2, dim=8, heads=2)),
    Transducer(encoder=Blstm(layers=1, dim=2), joint_dim=4),
    Attention(encoder=Ref("a:b", version=1, dim=3), decoder=decoder),
    Hmm(encoder=encoder, prior_scale=0.5),
    PretrainedCtc(config={"a": 1}, preprocessor={}),
    CausalLm(source=source),
    Greedy(),
    BeamSearch(size=4, lm=Ngram(file="lm")),
    BeamSearch(size=4, lm=trained),
    *(Training(epochs=1, batch_seconds=1, optimizer=o, schedule=s) for s in schedules for o in (AdamW(), Sgd())),
    Preload(filename="p"),
    Normalization(),
    ReportRow(system="a", test_set="b", score="s"),
    ReportTuning(plot="p", scales="s"),
    OneOf(values=[Between(low=1, high=2)]),
]:
    print(short_hash(spec))
"""


class Mixer(Encoder, kind="test-mixer/2", builds="somewhere:Mixer"):
    dim: int


def test_a_plain_job_hashes_every_spec_as_the_first_release_did(tmp_path):
    archive = tmp_path / "release.tar"
    if subprocess.run(["git", "archive", "-o", archive, "2fa664f", "runtime", "sisyphus"], cwd=ROOT).returncode:
        missing("needs the repository's history")
    with tarfile.open(archive) as release:
        release.extractall(tmp_path, filter="data")
    then, now = (subprocess.check_output([sys.executable, "-c", SAMPLES], cwd=root) for root in (tmp_path, ROOT))
    assert then == now and len(set(now.split())) == 25


@pytest.mark.parametrize("header", ["Conformer(Encoder, kind='conformer/1')", "Own(Encoder, kind='o/1', builds='a:b')"])
def test_a_new_field_counts_only_where_it_is_not_the_default(header, monkeypatch):
    def define(*fields):
        monkeypatch.setattr("runtime.specs._base.KINDS", {})
        names = {"Encoder": Encoder, "__name__": "runtime.specs.models" if "Conformer" in header else "lab"}
        exec(f"class {header}:\n" + textwrap.indent("\n".join(["dim: int = 4", *fields]), "    "), names)
        return names[header.partition("(")[0]]

    before, after = define(), define("later: tuple[float, ...] = (1,)")
    assert short_hash(before()) == short_hash(after()) == short_hash(after(later=[1.0]))
    assert short_hash(before(dim=5)) == short_hash(after(dim=5)) != short_hash(after())
    assert short_hash(after(later=[2])) != short_hash(after())


@pytest.mark.parametrize("spec", [Mixer(dim=1), Conformer(layers=1, dim=4, heads=1)])
def test_a_raised_version_renames_a_plain_job(spec, monkeypatch):
    before = short_hash(spec)
    monkeypatch.setattr(type(spec), "kind", spec.kind[:-1] + "7")
    assert short_hash(spec) != before


def test_a_pickle_gets_the_fields_that_came_later():
    old = BeamSearch(size=3)
    for name in random.Random(0).sample(sorted(vars(old).keys() - {"size"}), 3) + ["scales"]:
        vars(old).pop(name, None)
    assert pickle.loads(pickle.dumps(old)) == BeamSearch(size=3)


def test_a_kind_belongs_to_one_class():
    with pytest.raises(SpecError, match=r"Twin has the kind 'conformer/1', which runtime.specs.models.Conformer has"):

        class Twin(Encoder, kind="conformer/1"):
            pass

    assert KINDS["conformer/1"] is Conformer


@pytest.fixture
def config_file(tmp_path):
    encoder = Conformer(layers=1, dim=4, heads=1)
    config = InitializeConfig(model_def=Ctc(encoder=encoder), model="m", provenance="provenance.json")
    (file := tmp_path / "config.py").write_text(render_config(config))
    return file


@pytest.mark.parametrize("recorded", [True, False])
def test_a_config_of_another_version_is_refused_by_name(config_file, monkeypatch, recorded):
    if not recorded:
        config_file.write_text("".join(line for line in config_file.open() if not line.startswith("kinds")))
    load_config([config_file])
    monkeypatch.setattr(Conformer, "kind", "conformer/2")
    monkeypatch.delitem(KINDS, "conformer/1")
    with pytest.raises(SpecError, match="written with 'conformer/1', but Conformer is now 'conformer/2'"):
        load_config([config_file])


def test_an_old_version_that_is_kept_goes_on_serving_its_configs(config_file, monkeypatch):
    monkeypatch.setattr(Conformer, "kind", "conformer/2")
    monkeypatch.setitem(KINDS, "conformer/1", None)
    monkeypatch.delitem(KINDS, "conformer/1")

    class Old(Conformer, kind="conformer/1"):
        pass

    assert load_config([config_file]).model_def.encoder == Old(layers=1, dim=4, heads=1)


def test_a_users_spec_may_have_the_name_of_one_of_ours(tmp_path, monkeypatch):
    source = "from runtime import specs\nclass Ctc(specs.Encoder, kind='test-namesake/1', builds='a:b'): dim: int"
    (tmp_path / "namesake.py").write_text(source)
    monkeypatch.setattr(sys, "path", [*sys.path, str(tmp_path)])
    encoder = __import__("namesake").Ctc(dim=3)
    config = InitializeConfig(model_def=specs.Ctc(encoder=encoder), model="m", import_paths=[tmp_path])
    (tmp_path / "config.py").write_text(render_config(config))
    sys.path.pop()
    del sys.modules["namesake"]
    assert dataclasses.asdict(load_config([tmp_path / "config.py"]).model_def) == dataclasses.asdict(config.model_def)
