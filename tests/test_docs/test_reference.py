"""All that is public has an entry in the generated reference, with a description."""

import html
import inspect
import pkgutil
import re

import markdown
import pytest

from manual import reference
from manual.links import with_links
from manual.reference.entries import Entry, Page, Row, Table
from manual.reference.markdown import page_text
from tests.test_releases import test_interface as interface

HIDDEN_FLAGS = ("--fs", "--ui", "--on_each_node", "--index_from")  # which `--help` leaves out too


@pytest.fixture(scope="module")
def entries():
    found = {}
    for page in reference.pages():
        for entry in page.entries():
            found |= {name: entry for name in entry.names or [entry.title] if name not in found}
    return found


def rows(entry):
    return {row.name: row for table in entry.tables for row in table.rows}


def recorded(pattern):
    return re.findall(pattern, interface.RECORD.read_text(), re.MULTILINE)


def test_every_public_name_has_an_entry(entries):
    """The functions of `jobs.wiring` have theirs under the names that `recipe` gives them."""
    names = [name for name in recorded(r"^([\w.]+\.\w+)") if not name.startswith("jobs.wiring.")]
    wiring = {pkgutil.resolve_name(name) for name in recorded(r"^(jobs\.wiring[\w.]+)\(")}
    assert wiring <= {pkgutil.resolve_name(name) for name in recorded(r"^(recipe[\w.]+)\(")}
    assert len(names) > 250 and [name for name in names if name not in entries] == []


def test_every_entry_has_a_description(entries):
    assert {entry.anchor for entry in entries.values() if not entry.description} == set()


def test_jobs_and_specs_list_their_arguments_and_outputs(entries):
    absent = []
    for name, arguments, members in recorded(r"^((?:jobs|runtime\.specs)\.\w+)\((.*)\)\n((?:    .*\n)*)"):
        cls = pkgutil.resolve_name(name)
        if inspect.isclass(cls) and getattr(cls, "kind", "") and cls.__name__ != "Ref":
            wanted = {*re.findall(r"\w+", arguments), *re.findall(r"out_\w+", members)}
            absent += [f"{name}.{each}" for each in wanted - {"out_config", "out_provenance", *rows(entries[name])}]
    assert absent == []


def test_tasks_list_their_keys(entries):
    for task, keys in recorded(r"^task (\w+): (.*)"):
        if task not in ("config", "function"):
            tables = [f"task {task}", "Common keys", *(["task train", "Flat keys"] if "num_epochs" in keys else [])]
            assert set(keys.split()) <= {key for name in tables for key in rows(entries[name])}, task


def test_settings_and_flags_are_listed(entries):
    assert [name for name in recorded(r"^setting (\w+)") if name not in entries] == []
    for command, flags in recorded(r"^((?:sis|merope)[\w -]*): (-.*)"):
        listed = {word.rstrip(",") for name in rows(entries[command]) for word in name.split()}
        assert set(flags.split()) - listed <= {"-h", "--help", "--version", *HIDDEN_FLAGS}, command


def test_a_job_has_its_types_defaults_files_and_resources(entries):
    recog, score = rows(entries["Recog"]), rows(entries["Score"])
    assert (recog["model"].type, recog["model"].value) == ("TrainedModel", "required")
    assert (recog["out_best"].type, recog["out_best"].value) == ("tk.Path", "`best_search_results.py.gz`")
    assert recog["out_scores"].value == "`scores/NAME.py.gz`"
    assert (score["normalization"].value, score["out_wer"].type) == ("`Normalization()`", "tk.Variable")
    assert rows(entries["SplitCorpus"])["out_dev"].value == "`dev/corpus.jsonl`"
    assert '"kaldi"' in rows(entries["ImportCorpus"])["format"].type
    assert entries["Train"].facts["Resources"] == "2 CPU, 4 GiB, 24 h, GPUs as in `GPUS`"


def test_the_text_of_a_docstring_is_no_markup():
    text = "<blank> in [B, T](x), *a* | __b__"
    entry = Entry("f", text, tables=[Table("Key", [Row("key", "int | None", description=text)])])
    page = markdown.markdown(page_text(Page("p", "P", "", {"": [entry]})), extensions=["attr_list", "tables"])
    assert html.unescape(page).count(text) == 2 and "<blank>" not in page
    assert page.count("<td>") == 2


@pytest.mark.parametrize(
    ("code", "page", "targets"),
    [
        ("<code>Train</code>", "training.html", ["reference/jobs-models.html#jobs.Train"]),
        ("<code>sis why --all</code>", "index.html", ["reference/sis.html#sis-why"]),
        ("<code>asr.train(name)</code>", "reference/sis.html", ["recipe.html#recipe.asr.train"]),
        ("<code>Encoder</code>", "reference/python-models.html", ["#runtime.models.Encoder"]),
        ('<code class="type">Tensor | Ref</code>', "reference/sis.html", ["specs-base.html#runtime.specs.Ref"]),
        ("<code>train</code><pre><code>Train</code></pre><h2><code>Train</code></h2>", "index.html", []),
    ],
)
def test_names_link_to_their_entries(code, page, targets):
    assert re.findall(r'href="(.*?)"', with_links(code, page)) == targets
