"""Write the best label of each frame."""

import os

from runtime.data.sources import Needs, open_source
from runtime.formats.search_output import write_best
from runtime.formats.text import write_lines
from runtime.models.outputs import best_labels, class_name, main_output
from runtime.specs.configs.forward import ClassifyConfig
from runtime.tasks._setup import all_outputs, start_inference


def run(config: ClassifyConfig) -> None:
    model, tokenizer, device = start_inference(config)
    dataset = open_source(config.forward_data, Needs.of(model, config.vocabulary, tokenizer, labelled=False))
    labels = {
        tag: " ".join(class_name(index, tokenizer) for index in best_labels(main_output(outputs)).tolist())
        for tag, outputs in all_outputs(config, model, dataset, device, config.forward_output_layer)
    }
    by_tag = dict(sorted(labels.items()))
    if os.fspath(config.output_file).endswith((".py", ".py.gz")):
        write_best(config.output_file, by_tag)
    else:
        write_lines(config.output_file, (f"{tag} {text}" for tag, text in by_tag.items()))
