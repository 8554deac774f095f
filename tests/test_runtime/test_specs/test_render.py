from hypothesis import given
from hypothesis import strategies as st

from runtime.config.loading import load_config
from runtime.specs import Ctc, Ref
from runtime.specs._render import render_config
from tests.test_runtime.test_formats.support import seeded
from tests.tiny import train_config

SCALARS = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text()
DATA = st.recursive(
    SCALARS, lambda inner: st.lists(inner) | st.lists(inner).map(tuple) | st.dictionaries(st.text(), inner)
)


@seeded
@given(options=st.dictionaries(st.sampled_from(["dim", "target", "class", "a b", "é", "ﬁ"]), DATA), name=st.text())
def test_any_config_loads_back_equal(tones, tmp_path_factory, options, name):
    folder = tmp_path_factory.getbasetemp()
    config = train_config(tones, folder / f"x{name}", model_def=Ctc(encoder=Ref("a.b:C", version=2, **options)))
    (folder / "round_trip.py").write_text(render_config(config), encoding="utf-8")
    assert load_config([folder / "round_trip.py"]) == config


def test_a_config_holds_whole_specs_and_spells_out_defaults(tones, tmp_path):
    lines = render_config(train_config(tones, tmp_path)).splitlines()
    assert {'task = "train"', "model_def = Ctc(", "training = Training(", "    seed=42,"} <= set(lines)
    assert "    optimizer=AdamW(betas=(0.9, 0.999), eps=1e-08, weight_decay=0.01)," in lines
