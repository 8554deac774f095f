"""Recognise audio that is sent over HTTP."""

from runtime.deploy.serving.app import serve
from runtime.deploy.transcriber import Transcriber
from runtime.specs.configs.tools import ServeConfig
from runtime.tasks._setup import start_inference


def run(config: ServeConfig) -> None:
    model, tokenizer, _ = start_inference(config)
    transcriber = Transcriber(model, tokenizer, config.search, config.batch_size, config.max_seqs)
    serve(transcriber, config.service, config.search.windows)
