import random
import shutil
import tarfile

from sisyphus.inspection.likeness import Likeness
from tests.support import ROOT

SWEEP = """
    for beam in (4, 8):
        for name, model in {"ctc": 1, "rnnt": 2}.items():
            train = Make({"model": model, "schedule": Schedule(peak=1e-3)}).add_alias(name)
            output(f"{name}-{beam}", Use(Use(train.out, beam).out).out)
"""


def changes(explanation):
    return [(c["change"]["argument"], c["change"]["old"], c["change"]["new"]) for c in explanation["causes"]]


def test_the_root_cause_is_found_behind_the_true_predecessor(lab):
    lab.config(SWEEP)
    lab.run()
    before = {name: (lab.path / "output" / name).resolve().parent.parent.name for name in ("ctc-4", "rnnt-8")}
    assert lab.sis("why") == "No job has to run.\n"
    lab.edit("config.py", "1e-3", "2e-3")

    for name, predecessor in before.items():
        text = lab.sis("why", name)
        assert f"It differs from lab/{predecessor} in this:\n  Make: value['schedule'].peak 1e-3 -> 2e-3\n" in text
        assert text.count("->") == 1 and "through Use.source <- Use.source <- Make." in text
        assert f"It waits for {name[:-2]} (lab/Make." in text
    assert lab.sis("why") == "Make: value['schedule'].peak 1e-3 -> 2e-3\n    10 to run: 2 Make, 8 Use\n"

    lab.run()
    assert "1e-3 -> 2e-3" in lab.sis("why", "ctc-4")
    text = lab.sis("why", "rnnt", "--against", "ctc")
    assert "which the graph has too" in text and "Make: value['model'] 1 -> 2" in text
    assert "2e-3 -> 1e-3" in lab.sis("why", before["ctc-4"])


CASES = [
    ("1", "1.0", [("", "1", "1.0")]),
    ("[1, 2]", "(1, 2)", [("", "a list", "a tuple")]),
    ("[1, 2, 3]", "[0, 1, 2, 3]", [("[0]", None, "0")]),
    ("[1, 2, 3]", "[1, 3]", [("[1]", "2", None)]),
    ("{'a': 1, 2: 2}", "{2: 3, 'b': 1}", [("[2]", "2", "3"), ("['b']", None, "1"), ("['a']", "1", None)]),
    ("{1, 2}", "{2, 3}", [("", "{1, 2}", "{2, 3}")]),
    ("Unit.WORD", "Unit.CHARACTER", None),
    ("Schedule(1.0)", "Schedule(2.0, verbose=True)", [(".peak", "1.0", "2.0")]),
    ("None", "Schedule(1.0)", [("", "None", "Schedule(peak=1.0, verbose=False)")]),
    ("greeting", "Unit", [("", "lab.greeting", "lab.Unit")]),
    ("tk.Path('config.py')", "tk.Path('settings.py')", [("", "Path('config.py')", "Path('settings.py')")]),
    ("[1, tk.Path('config.py', hash_overwrite='x')]", "[2, tk.Path('y', hash_overwrite='x')]", [("[0]", "1", "2")]),
    ("Make('n').out + 1", "Make('n').out + 2", [(".b", "1", "2")]),
    ("Path('/a/b')", "Path('/a/c')", [("", "PosixPath('/a/b')", "PosixPath('/a/c')")]),
    ("loop(1)", "loop(2)", [(".peak", "1", "2")]),
    ("Make(5)", "Make(6)", [("", "5", "6")]),
]
LOOP = "def loop(peak):\n    s = Schedule(peak)\n    vars(s)['verbose'] = [s]\n    return s\n"


def test_each_kind_of_value_and_nothing_that_is_not_hashed(lab):
    def config(column, threads):
        tag = "[{0}, -{0}, 0.5 + {0}, '{0}']"  # sets each case far apart from the others
        jobs = [f"Make({case[column]}, {tag.format(i)}, {threads})" for i, case in enumerate(CASES, 1)]
        lab.config(LOOP + "".join(f"output('{i}', {job}.add_alias('{i}').out)\n" for i, job in enumerate(jobs)))

    config(0, threads=1)
    lab.run()
    config(1, threads=2)
    ids = {alias: row["id"] for row in lab.json("status")["jobs"] for alias in row["aliases"]}
    found = {explanation["job"]: changes(explanation) for explanation in lab.json("why")["explanations"]}
    for index, (_, _, expected) in enumerate(CASES):
        if expected is None:  # how an enum is pickled depends on Python's version
            assert [(old[:4], new[:4]) for _, old, new in found[ids[str(index)]]] == [("Unit", "Unit")]
        else:
            assert found[ids[str(index)]] == [("value" + place, old, new) for place, old, new in expected]


def test_causes_that_are_no_argument(lab):
    lab.config("output('a', Use(Make(1).out).out)")
    assert "No other Use has finished" in lab.sis("why", "Use")
    lab.run()
    lab.edit("recipe/lab.py", "class Make(Job):", "class Make(Job):\n    __sis_version__ = 2\n")
    assert "Make: the same arguments have another hash now" in lab.sis("why", "Use")

    lab.write("recipe/moved.py", lab.read("recipe/lab.py").replace("= 2\n\n    def", "= None\n\n    def"))
    (lab.path / "recipe/lab.py").unlink()
    lab.edit("config.py", "from lab", "from moved")
    assert "Make: the class has moved, lab/Make -> moved/Make" in lab.sis("why", "Use")

    next(lab.path.glob("work/lab/Make.*/finished.tar.gz")).write_bytes(b"damaged")
    assert "their folders no longer tell the difference" in lab.sis("why", "Use")


def test_a_chain_deeper_than_the_stack(lab):
    lab.config("""
        job = Make(1)
        for index in range(1100):
            job = Use(job.out, index)
        output("end", job.out)
    """)
    lab.console("for job in tk.sis_graph.jobs(): tk.setup_job_directory(job); job._sis_folder().mark_finished()")
    lab.edit("config.py", "Make(1)", "Make(2)")
    text = lab.sis("why", "end")
    assert "Make: value 1 -> 2" in text and text.count("->") == 1 and "(1095 more)" in text


def test_work_that_rwths_sisyphus_left_in_another_place(lab, shared, tmp_path):
    with tarfile.open(shared / "compat" / "sisyphus-workdir.tar.gz") as archive:
        archive.extractall(tmp_path, filter="tar")
    lab.path = tmp_path / "setup"
    assert "ERROR: Return-Code: 3\n" in lab.sis("status")
    assert "Job finished successfully" in lab.sis("log", "6cpz")
    folder = "work/mini/jobs/Shard.EfudmJFBJb3M"
    loaded = lab.sis("console", "--load", folder, "-s", "-c", "print(jobs[0], jobs[0].count, jobs[0].get_aliases())")
    assert loaded == f"Job<{folder}> 3 {{'text/shards'}}\n"

    lab.edit("config/__init__.py", "text, 3", "text, 2")
    assert changes(lab.json("why", "text/shards")["explanations"][0]) == [("count", "3", "2")]
    assert [folder["job"] for folder in lab.json("clean")["removable"]] == ["mini/jobs/Fail.MpmiO28PTIvU"]
    lab.edit("config/__init__.py", "text, 2", "text, 3")
    lab.edit("config/__init__.py", "data/text.txt", "data/other.txt")
    text = lab.sis("why", "CountWords")
    assert "Uppercase: text Path('data/text.txt') -> Path('data/other.txt')" in text and text.count("->") == 1
    assert "waits for the missing file" in text


def test_the_quickstart_after_edits_to_its_specs(lab):
    shutil.rmtree(lab.path)
    for folder in ("recipe", "setups"):
        shutil.copytree(ROOT / folder, lab.path / folder)
    shutil.copy(ROOT / "settings.py", lab.path)
    lab.environment["PYTHONPATH"] = str(ROOT)
    lab.write(
        "setups/one.py",
        """
        from recipe import asr, corpora
        from runtime.specs import *

        data = corpora.synthetic()
        model = Ctc(features=LogMel(sample_rate=8000), encoder=Conformer(layers=1, dim=80, heads=2))
        training = Training(epochs=2, batch_seconds=15, optimizer=AdamW(), schedule=OneCycle(peak=1e-3))
        best = asr.train("ctc", model, data, training).average(best=2)
        asr.report("one", {"greedy": asr.recognize(best, data.tests, Greedy())})
        """,
    )
    pretend = "for job in tk.sis_graph.jobs(): tk.setup_job_directory(job); job._sis_folder().mark_finished()"
    lab.sis("console", "setups/one.py", "-s", "-c", pretend)
    lab.edit("setups/one.py", "1e-3", "2e-3")
    lab.edit("setups/one.py", "dim=80", "dim=96")
    text = lab.sis("why", "Report", "setups/one.py")
    assert [line.strip() for line in text.splitlines() if "->" in line] == [
        "InitModel: model_def.encoder.dim 80 -> 96",
        "Train: training.schedule.peak 1e-3 -> 2e-3",
    ]
    assert "also in the arguments of" in text


def test_a_training_that_failed_is_compared_with_and_explains_what_never_began(lab):
    lab.write("recipe/lab.py", lab.read("recipe/lab.py").replace('return "hello"', "raise OSError"))
    lab.config("output('wer', Use([Use(Make(1e-3).add_alias('train').out).out]).out)")
    lab.run(status=1)
    assert "Blocked by a failure:\n  waiting  lab/Use." in lab.sis("status")
    lab.edit("config.py", "1e-3", "2e-3")
    assert ", which has not finished, in this:\n  Make: value 1e-3 -> 2e-3\n" in lab.sis("why", "train")
    assert "  Make: value 1e-3 -> 2e-3\n      through Use.source[0] <- Use.source <- Make." in lab.sis("why", "wer")
    assert lab.sis("why") == "Make: value 1e-3 -> 2e-3\n    3 to run: Make, 2 Use\n"


def test_a_bare_why_finds_every_predecessor_in_a_grid_too_large_to_compare(lab):
    lab.config("""
        for dim in range(6):
            for depth in range(6):
                for seed in range(5):
                    train = Make({"dim": dim, "depth": depth, "seed": seed, "rate": 1, "decay": 1})
                    output(f"{dim}-{depth}-{seed}", Use(Use(train.out).out).out)
    """)
    lab.console("for job in tk.sis_graph.jobs(): tk.setup_job_directory(job); job._sis_folder().mark_finished()")
    lab.edit("config.py", '"rate": 1, "decay": 1', '"rate": 2, "decay": 3')
    explanations = lab.json("why")["explanations"]
    assert len(explanations) == len({explanation["compared_with"] for explanation in explanations}) == 200
    for explanation in explanations:
        assert changes(explanation) == [("value['rate']", "1", "2"), ("value['decay']", "1", "3")]


def test_likeness_ranks_by_the_words_that_differ():
    draw = random.Random(0)
    words = [{b"%d" % draw.randrange(40) for _ in range(draw.randrange(1, 30))} for _ in range(80)]
    likeness = Likeness([b",".join(each) for each in words[:60]])
    for query in words:
        expected = sorted(range(60), key=lambda position, query=query: len(words[position] ^ query))
        assert likeness.nearest(b",".join(query), range(60), 60) == expected
