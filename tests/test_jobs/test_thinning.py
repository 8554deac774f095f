from runtime.formats.learning_rates import read_learning_rates
from runtime.training.selection import ranked_epochs, saved_epochs
from tests.test_sisyphus.harness import Setup

TRAINING = """
from jobs import BuildVocabulary, InitModel, Train
from runtime.specs import AdamW, Cleanup, Constant, LstmDecoder, NeuralLm, Training
from sisyphus import tk

text = tk.Path("text.txt")
start = InitModel(NeuralLm(decoder=LstmDecoder(layers=1, dim=8)), BuildVocabulary(text, "word").out_vocabulary)
training = Training(epochs=8, batch_labels=500, optimizer=AdamW(), schedule=Constant(rate=1e-2))
train = Train(start.out_model, text, text, training)
train.set_options(num_workers=0, cleanup_old_models=Cleanup(keep_last_n=1, keep_best_n=0, keep=[]))
"""


def test_a_training_thins_its_checkpoints_and_keeps_those_that_any_config_needs(tmp_path):
    setup = Setup(tmp_path / "setup")
    setup.write("text.txt", "a b c\nb c a\n")
    setup.write("recipe/shared.py", TRAINING)
    setup.config("""
        from jobs import BestCheckpoint
        from shared import train
        third = BestCheckpoint(train.out_model, train.out_model_dir, train.out_learning_rates, index=2)
        tk.register_output("third", third.out_epoch)
    """)
    setup.write("other.py", "from shared import *\ntk.register_output('early', train.model_at(2).checkpoint)")
    try:
        setup.run()
    finally:
        setup.stop()
    (output,) = setup.path.glob("work/jobs/training/Train.*/output")
    best = ranked_epochs(read_learning_rates(output / "learning_rates"), None)[:3]
    assert saved_epochs(output / "models/epoch") == sorted({2, 8, *best}) and int(setup.read("output/third")) == best[2]
