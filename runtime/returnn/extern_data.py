"""`extern_data` and `model_outputs` as templates, and RETURNN's vocabulary dicts as specs."""

from collections.abc import Mapping
from typing import Any

from runtime.errors import suggestion
from runtime.formats.vocabulary import read_vocabulary
from runtime.frontend import Dim, Tensor, batch_dim
from runtime.frontend.vocab import Vocab
from runtime.specs import SpecError, Vocabulary
from runtime.specs._types import File, PositiveInt, coerce
from runtime.specs.sources import Labels
from runtime.text.tokenizer import sentencepiece_processor

_TEMPLATE_KEYS = ("dims", "dim_tags", "shape", "dim", "sparse", "sparse_dim", "feature_dim", "dtype", "vocab")
_SHARING_KEY = "same_dim_tags_as"
_IMPLIED_KEYS = ("available_for_inference", "batch_dim_axis", "time_dim_axis", "feature_dim_axis", "version")
_DTYPES = ("bool", "uint8", "int8", "int16", "int32", "int64", "float16", "float32", "float64")
_UNITS: dict[str, Any] = {
    "Vocabulary": "word",
    "CharacterTargets": "char",
    "BytePairEncoding": "bpe",
    "SentencePieces": "sentencepiece",
}
_LABELS_KEYS = ("bos_label", "eos_label", "seq_postfix")
_VOCAB_KEYS = ("class", "vocab_file", "model_file", "bpe_file", "unknown_label", "user_defined_symbols", *_LABELS_KEYS)


def parse_extern_data(entries: object) -> dict[str, Tensor]:
    """Batches have the shape [batch, time, ...] or [batch, ...], with only time dynamic."""
    if isinstance(entries, Mapping):  # every batch has its tags
        entries = {key: entry for key, entry in entries.items() if key != "seq_tag"}
    templates = parse_templates(entries, "extern_data")
    for key, template in templates.items():
        if template.dims[:1] != (batch_dim,) or any(dim.is_dynamic() for dim in template.dims[2:]):
            raise SpecError(
                f"extern_data[{key!r}] has the dims {list(template.dims)}. The first must be batch_dim, "
                "and only the second may be dynamic."
            )
    return templates


def parse_templates(entries: object, where: str) -> dict[str, Tensor]:
    return {key: _template(key, entry, f"{where}[{key!r}]") for key, entry in require_entries(entries, where).items()}


def require_entries(entries: object, where: str) -> Mapping[str, Any]:
    if not isinstance(entries, Mapping) or not entries:
        raise SpecError(f'{where} must be a dict such as {{"data": {{"dim": 80}}}}, not {entries!r}')
    return entries


def check_keys(options: object, known: tuple[str, ...], where: str) -> dict[str, Any]:
    if not isinstance(options, Mapping):
        raise SpecError(f"{where} must be a dict, not {options!r}")
    for key in options:
        if key not in known:
            raise SpecError(f"{where} has no option {key!r} in Merope. {suggestion(str(key), known)}")
    return dict(options)


def _template(key: str, entry: object, where: str) -> Tensor:
    if isinstance(entry, Tensor):
        return entry
    options = check_keys(entry, (*_TEMPLATE_KEYS, *_IMPLIED_KEYS, _SHARING_KEY), where)
    if options.get("batch_dim_axis", 0) != 0:
        raise SpecError(f"{where} must have batch_dim_axis 0. Transpose it in the step function.")
    vocab = Vocab(parse_labels(options["vocab"], f"{where}['vocab']")) if options.get("vocab") else None
    size = coerce(options.get("dim"), PositiveInt | None, f"{where}['dim']")
    sparse_dim = options.get("sparse_dim")
    if sparse_dim is None and options.get("sparse", vocab is not None and "feature_dim" not in options):
        sparse_dim = Dim(size or (vocab.num_labels if vocab else None), name=f"{key}:classes")
    if sparse_dim is not None and (not isinstance(sparse_dim, Dim) or sparse_dim.is_dynamic()):
        raise SpecError(f'{where} is sparse, and needs its number of classes: as "dim", "sparse_dim" or "vocab"')
    dtype = options.get("dtype") or ("int32" if sparse_dim else "float32")
    if dtype not in _DTYPES:
        raise SpecError(f"{where} cannot have the dtype {dtype!r}. {suggestion(str(dtype), _DTYPES)}")
    dims = _dims(key, options, None if sparse_dim else size, sparse_dim is not None, where)
    template = Tensor(key, dims, dtype, sparse_dim=sparse_dim, feature_dim=options.get("feature_dim"))
    for source, stated in (("dim", size), ("vocab", vocab and vocab.num_labels)):
        if stated and stated != template.dim:
            raise SpecError(f"{where} has {template.dim} classes or features, but {stated} by its {source!r}")
    if vocab and (labelled := template.sparse_dim or template.feature_dim):
        labelled.vocab = vocab
    return template


def _dims(key: str, options: Mapping[str, Any], features: int | None, is_sparse: bool, where: str) -> list[Dim]:
    if (dims := options.get("dims", options.get("dim_tags"))) is not None:
        if not isinstance(dims, list | tuple) or not all(isinstance(dim, Dim) for dim in dims):
            raise SpecError(f"The dims of {where} must be a list of Dim objects, not {dims!r}")
        return list(dims)
    if "shape" not in options and not is_sparse and features is None:
        raise SpecError(f'{where} needs "dim", "shape" or "dims"')
    time = [] if options.get("time_dim_axis", 1) is None else [None]
    default = time if is_sparse else [*time, features]
    shape = coerce(options.get("shape", default), tuple[PositiveInt | None, ...], f"{where}['shape']")
    dims = [batch_dim, *(Dim(size, name=f"{key}:{'features' if size else 'time'}") for size in shape)]
    for shared in check_keys(options.get(_SHARING_KEY) or {}, ("t", "T"), f"{where}[{_SHARING_KEY!r}]").values():
        if not isinstance(shared, Dim) or shape[:1] != (None,):
            raise SpecError(f"{where} needs a time axis for its {_SHARING_KEY}, and a Dim to put there")
        dims[1] = shared
    return dims


def parse_labels(entry: object, where: str) -> Labels:
    if isinstance(entry, Vocabulary):
        return Labels(vocabulary=entry)
    options = check_keys(entry, (*_VOCAB_KEYS, "add_bos", "add_eos"), where)
    name = options.get("class", "BytePairEncoding" if "bpe_file" in options else "Vocabulary")
    if name not in _UNITS:
        raise SpecError(f"{where} cannot be of the class {name!r}. {suggestion(str(name), _UNITS)}")
    file = coerce(options.get("vocab_file", options.get("model_file")), File, f"The vocab_file of {where}")
    usual_unknown = {"CharacterTargets": "@", "SentencePieces": None}.get(name, "UNK")
    if "unknown_label" not in options and usual_unknown and usual_unknown in read_vocabulary(file):
        options["unknown_label"] = usual_unknown
    vocabulary = Vocabulary(
        file=file,
        unit=_UNITS[name],
        bpe_file=options.get("bpe_file"),
        unknown_label=options.get("unknown_label"),
        user_defined_symbols=list(options.get("user_defined_symbols") or ()),
    )
    if options.get("add_bos"):
        raise SpecError(f"{where} cannot have add_bos in Merope. Prepend the label in the step.")
    if options.get("add_eos"):
        end = sentencepiece_processor(file.read_bytes()).eos_id()
        options["seq_postfix"] = [end, *(options.get("seq_postfix") or ())]
    return Labels(vocabulary=vocabulary, **{key: options[key] for key in _LABELS_KEYS if options.get(key) is not None})
