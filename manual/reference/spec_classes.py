"""The specs, by the slot that they fill."""

import dataclasses
from typing import Any

from manual.reference import interfaces, source
from manual.reference.entries import Entry, Page, Table
from manual.reference.fields import field_rows
from runtime import specs

_SLOTS = {
    ("specs-models", "Model specs"): {
        "Model families": ["ModelDef"],
        "Features": ["Features", "SpecAugment"],
        "Encoders": ["Encoder", "Subsampling"],
        "Decoders": ["Decoder"],
        "Weights and labels": ["TrainedModel", "HuggingFace", "Vocabulary"],
    },
    ("specs-training", "Training specs"): {
        "The training": ["Training", "Mix", "Preload", "Lora", "Cleanup"],
        "Optimisers": ["Optimizer"],
        "Learning-rate schedules": ["Schedule"],
        "Augmentation": ["Transform"],
        "Hyperparameter search": ["HyperParam"],
    },
    ("specs-results", "Decoding and scoring specs"): {
        "Searches": ["Search", "Windows"],
        "Language models": ["TextScorer"],
        "Scoring and reports": ["Normalization", "ReportRow", "ReportTuning"],
    },
}
"""The classes that each section of each page has, with their subclasses. All else is on a last page."""

_INTRODUCTION = """\
Import these from `runtime.specs`. They take keyword arguments only, and a wrong one raises a `SpecError` while the
graph is built. `spec.replace(dim=512)` gives a changed copy."""


def pages() -> list[Page]:
    remaining = {name: getattr(specs, name) for name in specs.__all__}

    def take(bases: list[str]) -> list[Entry]:
        """Each base comes before its subclasses."""
        classes = [
            cls
            for base in bases
            for cls in sorted(remaining.values(), key=lambda cls: cls is not getattr(specs, base))
            if isinstance(cls, type) and issubclass(cls, getattr(specs, base))
        ]
        return [spec_entry(remaining.pop(cls.__name__)) for cls in classes]

    found = [
        Page(name, title, _INTRODUCTION, {heading: take(bases) for heading, bases in sections.items()})
        for (name, title), sections in _SLOTS.items()
    ]
    others = [_other_entry(name, value) for name, value in remaining.items()]
    introduction = "What `runtime.specs` has for declaring [parts](../parts.md) and [jobs](../own-job.md) of your own."
    return [*found, Page("specs-base", "Base classes and field types", introduction, {"": others})]


def spec_entry(cls: Any) -> Entry:
    """An abstract class names its subclasses, each of which lists all its fields."""
    name = cls.__name__
    subclasses = [each for each in specs.__all__ if getattr(specs, each) is not cls and _is_concrete(each, cls)]
    return Entry(
        name,
        source.docstring(cls),
        names=[f"runtime.specs.{name}", name],
        tables=[Table("Field", field_rows(cls) if cls.kind else [])],
        facts={"Kind": cls.kind and f"`{cls.kind}`", "Subclasses": ", ".join(f"`{each}`" for each in subclasses)},
    )


def _is_concrete(name: str, base: type) -> bool:
    cls = getattr(specs, name)
    return isinstance(cls, type) and issubclass(cls, base) and bool(getattr(cls, "kind", ""))


def _other_entry(name: str, value: Any) -> Entry:
    if value is not specs.Ref and _is_concrete(name, specs.Spec):
        return spec_entry(value)
    return dataclasses.replace(interfaces.entry(f"runtime.specs.{name}"), title=name)
