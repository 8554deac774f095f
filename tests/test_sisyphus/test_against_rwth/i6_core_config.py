"""A config for RWTH's i6_core: corpus, lexicon, subwords, features, training, search and scoring."""

import importlib
import pathlib

import i6_core
from i6_core import corpus, features, lexicon, rasr, returnn, text
from i6_core.recognition.scoring import ScliteJob
from i6_core.text.label.subword_nmt.train import ReturnnTrainBpeJob
from i6_core.tools.download import DownloadJob
from i6_core.tools.git import CloneGitRepositoryJob

from sisyphus import tk


def importable_modules():
    """Some need libraries that may not be installed."""
    root = pathlib.Path(i6_core.__path__[0])
    found = []
    for file in sorted(root.glob("**/*.py")):
        parts = file.relative_to(root).with_suffix("").parts
        if parts[0] not in ("tests", "docs") and parts[-1] != "__init__":
            try:
                found.append(importlib.import_module(".".join(["i6_core", *parts])).__name__)
            except ImportError:
                continue
    return found


def py():
    python = tk.Path("/usr/bin/python3", hash_overwrite="PYTHON")
    returnn_root = CloneGitRepositoryJob("returnn.git", commit="abc").out_repository
    tools = {"returnn_python_exe": python, "returnn_root": returnn_root}
    bliss = tk.Path("/data/corpus.xml.gz", cached=True)
    segments = corpus.SegmentCorpusJob(bliss, 4)
    words = text.ConcatenateJob([corpus.CorpusToTxtJob(bliss).out_txt, DownloadJob("lm.txt").out_file])
    bpe = ReturnnTrainBpeJob(words.out, 1000, subword_nmt_repo=tk.Path("/tools/subword-nmt"))
    audio = returnn.BlissToOggZipJob(bliss, **tools)
    tk.register_output("words", lexicon.LexiconToWordListJob(tk.Path("/data/lexicon.xml")).out_word_list)

    crp = rasr.CommonRasrParameters()
    rasr.crp_add_default_output(crp)
    crp.corpus_config = rasr.RasrConfig()
    crp.corpus_config.file = bliss
    crp.audio_format, crp.corpus_duration, crp.concurrent, crp.segment_path = "wav", 10, 4, segments.out_segment_path
    crp.feature_extraction_exe = tk.Path("/tools/feature-extraction")
    tk.register_output("mfcc", features.MfccJob(crp).out_feature_bundle["mfcc"])

    data = {"class": "OggZipDataset", "path": audio.out_ogg_zip, "targets": {"vocab_file": bpe.out_bpe_vocab}}
    config = returnn.ReturnnConfig(
        {"train": data, "learning_rate": 1e-3, "network": {"output": {"n_out": bpe.out_vocab_size + 1}}},
        post_config={"backend": "torch", "log_batch_size": True},
        python_prolog="import os",
    )
    training = returnn.ReturnnTrainingJob(config, num_epochs=4, time_rqmt=4, **tools)
    search = returnn.ReturnnSearchJobV2(data, training.out_checkpoints[4], config, **tools)
    recognised = returnn.SearchBPEtoWordsJob(search.out_search_file).out_word_search_results
    ctm = returnn.SearchWordsToCTMJob(recognised, bliss)
    score = ScliteJob(corpus.CorpusToStmJob(bliss).out_stm_path, ctm.out_ctm_file, sctk_binary_path=tk.Path("/tools"))
    tk.register_output("wer", score.out_wer)
