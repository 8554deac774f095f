import json
import math
import random
import subprocess
import sys

import pytest

from runtime.cli import main
from runtime.formats.search_output import read_best, write_best, write_nbest
from runtime.specs import Normalization
from runtime.specs.configs.recognition import TakeBestConfig
from runtime.specs.configs.tune_scales import TuneScalesConfig
from runtime.tasks import run_task

# Only an LM scale between 0.5 and 1.5 gets both right.
REFERENCES = {"one": "a b", "two": "c d e"}
AM = {"one": [(-1, "a x"), (-2, "a b"), (-9, "")], "two": [(-1, "c d e"), (-4, "c")]}
LM = {"one": [(-5, "a x"), (-3, "a b"), (-4, "")], "two": [(-6, "c d e"), (-4, "c")]}


@pytest.fixture
def command(tmp_path, monkeypatch):
    """Writes the files and returns the arguments."""
    monkeypatch.chdir(tmp_path)

    def prepare(flags="", references=REFERENCES, **scores):
        scores = {"am": AM, "lm": LM, **scores}
        write_best("ref.py", references)
        for name, nbest in scores.items():
            write_nbest(f"{name}.py", nbest)
        inputs = f"--names {' '.join(scores)} --scores {' '.join(f'{name}.py' for name in scores)} --ref ref.py"
        outputs = "--output-scales scales.json --output-real-scales real.json"
        return f"tune-scales {inputs} --fixed-scales am 1 {outputs} {flags}".split()

    return prepare


def read(name):
    with open(name) as file:
        return json.load(file)


def errors(output):
    return {line.split()[0]: int(line.split("(")[1].split()[0]) for line in output.splitlines() if " WER:" in line}


@pytest.mark.parametrize("mode", ["auto", "grid", "single"])
def test_each_mode_reports_and_writes_the_best_scale(command, capsys, mode):
    ignored = "--evaluation edit_distance --device cuda --batch-size 7 --grid-keep-best --behavior-version 37"
    assert main(command(f"--search-mode {mode} {ignored}")) == 0
    output = capsys.readouterr().out
    assert errors(output) == {"oracle": 0, "worst": 4, "untuned": 1, "tuned": 0}
    assert "20.00%" in output and "warning" not in output and "note" not in output
    assert read("scales.json") == read("real.json") == {"am": 1, "lm": pytest.approx(1, abs=0.1)}


def test_real_scales_are_signed_products(command):
    prior = {tag: [(0, words) for _, words in entries] for tag, entries in AM.items()}
    flags = "--negative-scales prior --scale-relative-to prior lm --max-scales lm 0.7 --min-scales prior 1.6 lm -1e-3"
    assert main(command(flags, prior=prior)) == 0
    assert read("scales.json") == pytest.approx({"am": 1, "lm": 0.6, "prior": 1.8})
    assert read("real.json") == pytest.approx({"am": 1, "lm": 0.6, "prior": -1.08})


@pytest.mark.parametrize(
    ("flags", "warning"),
    [
        ("--max-scale 0.8", "lm lies on its upper bound, 0.8"),
        ("--min-scales lm 1.2", "lm lies on its lower bound, 1.2"),
        ("--max-scale 0.2", "lm makes no difference"),
    ],
)
def test_an_optimum_on_a_bound_is_pointed_out(command, capsys, flags, warning):
    assert main(command(flags)) == 0
    assert warning in capsys.readouterr().out


@pytest.mark.parametrize(("bounds", "is_warned"), [("--min-scales prior 1.1", True), ("--max-scales prior 0.7", False)])
def test_a_prior_that_outweighs_the_acoustic_model_is_pointed_out(command, capsys, bounds, is_warned):
    prior = {tag: [(0, words) for _, words in entries] for tag, entries in AM.items()}
    assert main(command(f"--negative-scales prior {bounds}", prior=prior)) == 0
    assert ("outweighs the acoustic model" in capsys.readouterr().out) == is_warned


def test_files_may_differ_in_order_and_spacing_and_repeat_words(command):
    am = {**AM, "two": [*AM["two"], (-4, "c")]}
    lm = {"two": [(-4, " c"), (-6, "c  d e"), (-3, "c")], "one": LM["one"][::-1]}
    assert main(command(am=am, lm=lm)) == 0
    assert read("scales.json")["lm"] == 0.75


@pytest.mark.parametrize("score", [math.nan, -math.inf, math.inf])
@pytest.mark.parametrize("flags", ["", "--negative-scales lm", "--search-mode grid"])
def test_scores_that_are_not_finite_never_win(command, capsys, score, flags):
    am = {"one": [(0, "a b"), (-50, "a x")], "two": [(0, "c"), (0, "c d e")], "three": []}
    lm = {"one": [(score, "a b"), (-1, "a x")], "two": [(math.nan, "c"), (-math.inf, "c d e")], "three": []}
    assert main(command(flags, {**REFERENCES, "three": "f g"}, am=am, lm=lm)) == 0
    assert errors(capsys.readouterr().out) == {"oracle": 2, "worst": 5, "untuned": 3, "tuned": 3}


def take_best(names, scales):
    run_task(TakeBestConfig(scores={name: f"{name}.py" for name in names}, scales=scales, output_best="best.py"))
    return read_best("best.py")


@pytest.mark.parametrize("score", [math.nan, -math.inf])
def test_a_scale_of_zero_leaves_a_score_out(command, capsys, score):
    broken = {tag: [(score if words == REFERENCES[tag] else 0, words) for _, words in AM[tag]] for tag in AM}
    assert main(command("--fixed-scales broken 0", broken=broken)) == 0
    assert errors(capsys.readouterr().out)["tuned"] == 0
    assert take_best(["am", "lm", "broken"], read("real.json")) == REFERENCES


def test_take_best_makes_the_errors_that_tuning_has_counted(command, capsys):
    values = [*range(-9, 0), math.nan, -math.inf, math.inf, -sys.float_info.max]
    for seed in range(20):
        rng = random.Random(seed)
        hypotheses = {
            f"u{i}": [" ".join("a" * n) for n in rng.sample(range(1, 6), rng.randint(1, 4))] for i in range(9)
        }
        scores = {
            name: {tag: [(rng.choice(values), words) for words in texts] for tag, texts in hypotheses.items()}
            for name in ("am", "lm", "prior")
        }
        flags = f"--negative-scales prior --num-steps 3 --search-mode {'grid' if seed % 2 else 'auto'}"
        assert main(command(flags, dict.fromkeys(hypotheses, "a"), **scores)) == 0
        insertions = sum(words.count(" ") for words in take_best(scores, read("real.json")).values())
        assert insertions == errors(capsys.readouterr().out)["tuned"]


def test_words_are_compared_as_written_unless_they_are_normalised(command, capsys):
    assert main(command(references={"one": "A, B! [noise]", "two": "C D E"})) == 0
    assert "Check that case and spelling" in capsys.readouterr().out
    rules = Normalization(drop_bracketed=True, ignore_case=True, strip_punctuation=True)
    scores = {"am": "am.py", "lm": "lm.py"}
    run_task(TuneScalesConfig(scores=scores, references="ref.py", normalization=rules, fixed={"am": 1}))
    assert "tuned WER:     0.00% (0 errors in 5 words)" in capsys.readouterr().out
    split = rules.replace(split_characters=True)
    run_task(TuneScalesConfig(scores=scores, references="ref.py", normalization=split, fixed={"am": 1}))
    assert "tuned CER:     0.00% (0 errors in 5 characters)" in capsys.readouterr().out


def test_a_result_that_rests_on_ties_alone_is_pointed_out(command, capsys):
    am = {"one": [(-2, "a b"), (-1, "a x")], "two": AM["two"]}
    command(am=am)
    assert main(["tune-scales", "--names", "am", "--scores", "am.py", "--ref", "ref.py"]) == 0
    output = capsys.readouterr().out
    assert "tie exactly at this scale of am" in output and "Fix one of them" in output


@pytest.mark.parametrize("score", [-1e30, -sys.float_info.max])
def test_huge_scores_do_not_blur_the_others(command, score):
    lm = {**LM, "one": [*LM["one"][:2], (score, "")]}
    assert main(command("--max-scales second 0.2", lm=lm, second=lm)) == 0
    scales = read("scales.json")
    assert 0.6 < scales["lm"] + scales["second"] < 1.4


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"references": {"one": "a b"}}, "ref.py lacks 1 utterance(s) of am.py: 'two'"),
        ({"references": {**REFERENCES, "six": "a"}}, "am.py lacks 1 utterance(s) of ref.py: 'six'"),
        ({"references": {"one": "", "two": ""}}, "hold no words"),
        ({"am": {}, "lm": {}}, "am.py holds no utterances"),
        ({"lm": {"one": LM["one"]}}, "lm.py lacks 1 utterance(s) of am.py: 'two'"),
        ({"lm": {**LM, "two": LM["two"][:1]}}, "lm.py and am.py list different hypotheses for 'two': the former lacks"),
        ({"lm": {**LM, "two": [*LM["two"], (0, "z")]}}, "'two': the latter lacks 'z'"),
        ({"flags": "--negative-scales lmm"}, "Did you mean 'lm'?"),
        ({"flags": "--negative-scales am"}, "both fixed and negative"),
        ({"flags": "--min-scales lm"}, "--min-scales takes pairs"),
        ({"flags": "--min-scales lm 0,5"}, "a name and a number"),
        ({"flags": "--min-scales lm 3"}, "cannot range from 3.0 to 2.0"),
        ({"flags": "--max-scale inf"}, "finite"),
        ({"flags": "--scale-relative-to lm am am lm"}, "circle: lm to am to lm"),
        ({"flags": "--names third"}, "each of the 2 files"),
        ({"flags": "--num-steps 1"}, "at least 2"),
        ({"flags": "--search-mode grid --num-steps 1001", "second": LM}, "more than 1,000,000 points"),
    ],
)
def test_mistakes_are_named(command, capsys, tmp_path, changes, message):
    assert main(command(**changes)) == 2
    assert message in capsys.readouterr().err
    assert not (tmp_path / "scales.json").exists()


@pytest.mark.parametrize(
    ("flags", "plots"),
    [("--search-mode grid --num-iterations 2", 2), ("--fixed-scales $x 1", 1), ("--fixed-scales $x 1 lm 1", 1)],
)
def test_each_iteration_is_plotted(command, tmp_path, flags, plots):
    assert main(command(f"{flags} --output-grid-plot plots/grid", **{"$x": LM})) == 0
    files = sorted((tmp_path / "plots").iterdir())
    assert [file.name for file in files] == [f"grid.{number}.pdf" for number in range(plots)]
    assert all(file.read_bytes().startswith(b"%PDF") for file in files)


def test_tuning_imports_no_heavy_library(command):
    script = "import sys; from runtime.cli import main; main(sys.argv[1:]); print(*sys.modules)"
    words = subprocess.check_output([sys.executable, "-c", script, *command()], text=True).split()
    assert "tuned" in words
    assert not {"torch", "numba", "matplotlib"} & set(words)
