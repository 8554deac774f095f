import hashlib
import json


def test_an_edited_class_is_reported_until_it_is_accepted(lab):
    lab.config("output('a', Use(Make(1).out).out)")
    lab.run()
    lab.edit(
        "recipe/lab.py", "def greeting():", 'class New(Job): ...\n\n\ndef greeting():  # a remark\n    """Docs."""'
    )
    assert lab.json("status")["drift"] == []

    lab.edit("recipe/lab.py", '"hello"', '"goodbye"')
    (drift,) = lab.json("status")["drift"]
    assert drift["file"] == "recipe/lab.py" and [job[:8] for job in drift["jobs"]] == ["lab/Make"]
    for text in (lab.run(), lab.sis("status")):
        assert "Drift: recipe/lab.py was edited after lab/Make." in text
    assert next(lab.path.glob("work/lab/Make.*/output/out")).read_text() == "hello"
    text = lab.sis("why", "Use")
    assert '-    return "hello"' in text and '+    return "goodbye"' in text

    assert "accepted: lab/Make." in lab.sis("why", "--accept")
    assert "Drift" not in lab.run()


def test_files_that_a_job_names(lab):
    lab.write("net.py", "WIDTH = 1\n")
    lab.config("""
        Step.source_files = lambda self: ["net.py"]
        target("a")
    """)
    lab.run()
    record = {"sources": {"net.py": hashlib.sha256(b"WIDTH = 1\n").hexdigest()}}
    (lab.job("a") / "output/provenance.json").write_text(json.dumps(record))
    assert lab.json("status")["drift"] == []

    lab.write("net.py", "WIDTH = 2\n")
    assert lab.json("status")["drift"] == [
        {"file": "net.py", "digest": record["sources"]["net.py"], "jobs": ["toy/Step.a"]}
    ]
    lab.sis("why", "a", "--accept")
    assert lab.json("status")["drift"] == []
    lab.write("net.py", "WIDTH = 3\n")
    assert "-WIDTH = 2\n    +WIDTH = 3" in lab.sis("why")


def test_a_job_that_was_mended_and_retried_has_no_drift(lab):
    lab.config("output('a', Make(1).out)")
    lab.edit("recipe/lab.py", '"hello"', "1 / 0")
    lab.run(status=1)
    lab.edit("recipe/lab.py", "1 / 0", '"hello"')
    assert "Drift" not in lab.run("--retry") + lab.sis("status")


def test_a_job_may_have_an_attribute_named_source_files(lab):
    lab.config("target('a').source_files = tk.Path('corpus')")
    assert "All done" in lab.run()
