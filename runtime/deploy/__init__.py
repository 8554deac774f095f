"""A model outside its experiment: transcribing, serving, packing and exporting."""

from runtime.deploy.speech_recognizer import SpeechRecognizer
from runtime.longform.transcript import Transcript

__all__ = ["SpeechRecognizer", "Transcript"]
