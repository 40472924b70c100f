"""A pool of prompts for classifying bank customers' questions, and a small language model's accuracy with each.

The questions are from Banking77 (Casanueva et al. 2020, CC BY 4.0), in a directory with its train.csv and test.csv.
"""

import csv
import itertools
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray
lazy from sentence_transformers import SentenceTransformer
lazy from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

MINILM, MPNET = "sentence-transformers/all-MiniLM-L6-v2", "sentence-transformers/all-mpnet-base-v2"
LANGUAGE_MODEL = "google/flan-t5-small"
QUESTIONS_PER_INTENT = 17

# Each label is one token, so the answer can be read from the decoder's first step.
LABELS = {
    "card_arrival": "delivery",
    "exchange_rate": "currency",
    "lost_or_stolen_card": "lost",
    "change_pin": "code",
    "request_refund": "refund",
    "terminate_account": "close",
}
INSTRUCTIONS = (
    "",
    "Classify the message.",
    "What is this about?",
    "What does the customer want?",
    "Pick the best topic.",
    "You work at a bank. Route this ticket.",
    "Summarize in one word.",
    "Which keyword fits?",
    "Read carefully and name the intent.",
    "Tag this support request.",
    "Which department should answer?",
    "Choose the problem described.",
)
LISTS = (
    ("Options: ", ", "),
    ("OPTIONS: - ", " - "),
    ("Is it about ", " or "),
    ("Topics: ", " / "),
    ("Answer with one of ", "; "),
)
FRAMES = ("{question}", 'Customer: "{question}"', "Text: {question}", "Q: {question}")
CUES = ("", "Answer:", "Topic:", "It is about")


def _read_questions(path: Path) -> dict[str, list[str]]:
    with path.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    return {label: [row["text"].strip() for row in rows if row["category"] == name] for name, label in LABELS.items()}


def build_pool(data_directory: Path, size: int) -> list[str]:
    """Return `size` prompts with a {question} slot. They vary in wording, order and up to two solved examples."""
    rng = random.Random(0)
    training = _read_questions(data_directory / "train.csv")
    examples = [(text, label) for label, texts in training.items() for text in sorted(texts, key=len)[:4]]
    variants = list(itertools.product(INSTRUCTIONS, LISTS, FRAMES, CUES, (0, 1, 2), (True, False)))
    pool = []
    for instruction, (opening, separator), frame, cue, shots, labels_first in rng.sample(variants, size):
        labels = opening + separator.join(rng.sample(list(LABELS.values()), len(LABELS))) + "."
        solved = [f"{frame.format(question=text)} {cue} {label}." for text, label in rng.sample(examples, shots)]
        body = [labels, *solved, frame] if labels_first else [*solved, frame, labels]
        pool.append(" ".join(" ".join([instruction, *body, cue]).split()))
    return pool


def embed_prompts(prompts: list[str], model: str = MINILM) -> NDArray[np.float32]:
    """Return the embeddings of `prompts` by `model`, of shape (prompt_count, dim)."""
    return np.asarray(SentenceTransformer(model, device="cpu").encode(prompts), dtype=np.float32)


@dataclass(frozen=True)
class Decoding:
    """How an answer is drawn from the logits of the labels. The defaults are greedy decoding.

    Attributes:
        temperature: Divides the logits.
        top_k: Only this many of the likeliest labels can be drawn.
        calibration: The share, from 0 to 1, of the prompt's bias that is subtracted from the logits. The bias is the
            logits for a question without content.
    """

    temperature: float = 1
    top_k: int = 1
    calibration: float = 0

    def compute_probabilities(self, logits: torch.Tensor, bias: torch.Tensor) -> torch.Tensor:
        """Return each label's probability, from `logits` of shape (question_count, label_count) and one row `bias`."""
        top = (logits - self.calibration * bias).sort(descending=True, stable=True)
        weights = (top.values[:, : self.top_k] / self.temperature).softmax(1)
        return torch.zeros_like(logits).scatter(1, top.indices[:, : self.top_k], weights)


GREEDY = Decoding()


class Scorer:
    """Computes the language model's accuracy on the test questions in `data_directory`."""

    def __init__(self, data_directory: Path, dtype: torch.dtype = torch.float32) -> None:
        questions = _read_questions(data_directory / "test.csv").values()
        cases = [(text, label) for label, texts in enumerate(questions) for text in texts[:QUESTIONS_PER_INTENT]]
        cases.sort(key=lambda case: len(case[0]))  # batches of similar lengths need little padding
        self._questions, self._labels = [text for text, _ in cases], torch.tensor([label for _, label in cases])
        self._tokenizer = AutoTokenizer.from_pretrained(LANGUAGE_MODEL)
        self._model = AutoModelForSeq2SeqLM.from_pretrained(LANGUAGE_MODEL, dtype=dtype).eval()
        self._label_tokens = [token for (token, _end) in self._tokenizer(list(LABELS.values())).input_ids]

    def __call__(self, prompt: str, decoding: Decoding = GREEDY) -> float:
        """Return the expected share of correct answers with `prompt` and `decoding`."""
        batches = itertools.batched(self._questions, QUESTIONS_PER_INTENT, strict=True)
        logits = torch.cat([self._compute_logits(prompt, batch) for batch in batches])
        probabilities = decoding.compute_probabilities(logits, self._compute_logits(prompt, ["N/A"]))
        return float(probabilities.gather(1, self._labels[:, None]).mean())

    @torch.inference_mode()
    def _compute_logits(self, prompt: str, questions: Sequence[str]) -> torch.Tensor:
        texts = [prompt.replace("{question}", question) for question in questions]
        inputs = self._tokenizer(texts, padding=True, return_tensors="pt")
        first_step = torch.full((len(texts), 1), self._model.config.decoder_start_token_id)
        logits: torch.Tensor = self._model(**inputs, decoder_input_ids=first_step, use_cache=False).logits
        return logits[:, 0, self._label_tokens].double()
