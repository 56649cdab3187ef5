"""Fits the weights of page/content/model.py to WCXB's pages. It needs PyTorch, and takes a few minutes.

    python scripts/fit_content.py pages.jsonl.xz [--trial]

A fifth of the sites are always held back, for bench/reading.py. --trial holds back another fifth, prints the score
on that, and writes nothing.
"""

import argparse
import random
import sys
from collections import Counter, defaultdict
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
import turbohtml

from keepnet.page.content import model
from keepnet.page.content.features import Features, features_of
from keepnet.page.content.main import blocks_of

sys.path.insert(0, str(Path(__file__).parents[1] / "bench"))
from scoring import HELD_BACK, TRIAL, fold_of, rows_in, shingles, site_of, text_f1, words_of

NAMES, WORDS, BOXES, BLOCKS, PASSED = 16, 8, 32, 48, 16  # the widths of embeddings and layers
LEAST_SITES, MOST_WORDS = 25, 300
EPOCHS, RATE, DECAY, DROPOUT, WORD_DROPOUT, BATCH = 20, 6e-3, 0.3, 0.2, 0.5, 4


class Example(NamedTuple):
    row: dict
    texts: list
    features: Features
    names: object
    words: object
    labels: torch.Tensor
    counts: torch.Tensor  # of each block's words


def labels_for(texts, wanted):
    """Gives the share of each block's words that the labelled text has. Each of its words is given out once."""
    gold, blocks = words_of(wanted), [words_of(text) for text in texts]
    lines = Counter(tuple(words_of(line)) for line in wanted.splitlines())
    triples, unused = set(shingles(gold, 3)), Counter(gold)
    flat = [word for block in blocks for word in block]
    is_found = np.array([False] * 2 + [triple in triples for triple in shingles(flat, 3)] + [False] * 4)
    is_covered = (is_found[2:] | is_found[1:-1] | is_found[:-2])[: len(flat)]
    edges = np.cumsum([0, *map(len, blocks)])
    in_context = np.array([is_covered[start:end].sum() / max(1, end - start) for start, end in pairwise(edges)])
    nearby = np.convolve(np.pad(in_context, 3), np.ones(7), "valid")
    labels = np.zeros(len(blocks), np.float32)
    for index in sorted(range(len(blocks)), key=lambda index: (-min(len(blocks[index]), 8), -round(nearby[index] / 2))):
        words = blocks[index]
        if words and (share := 1.0 if lines[tuple(words)] else in_context[index]) >= 0.3:
            taken = Counter(words) & unused
            labels[index] = min(share, taken.total() / len(words))
            if labels[index] >= 0.5:
                unused.subtract(taken)
    return labels, [len(words) for words in blocks]


def example_of(row):
    page, summary = blocks_of(turbohtml.parse(row["html"]))
    if not page.blocks:
        return None
    texts, (features, names, words) = [block.text for block in page.blocks], features_of(page, summary)
    labels, counts = labels_for(texts, row["main_text"] or "")
    features = Features(*(torch.from_numpy(np.ascontiguousarray(array)) for array in features))
    return Example(row, texts, features, names, words, torch.from_numpy(labels), torch.tensor(counts).float())


def vocabulary_of(examples, field, most=None):
    """Gives the words that many sites use, so that the weights know of no one site."""
    sites = defaultdict(set)
    for example in examples:
        for word in set(getattr(example, field).words):
            sites[word].add(site_of(example.row))
    common = sorted((word for word in sites if len(sites[word]) >= LEAST_SITES), key=lambda w: (-len(sites[w]), w))
    return {word: row for row, word in enumerate(common[:most])}


def new_weights(features, names, words):
    shapes = {
        "boxes": (features.boxes.shape[1] + NAMES, BOXES),
        "down": (BOXES, PASSED),
        "blocks": (features.blocks.shape[1] + WORDS + BOXES + PASSED, BLOCKS),
        "up": (BLOCKS, PASSED),
        "down_again": (BOXES + 4 * PASSED, PASSED),
        "last": (BLOCKS + 4 * PASSED, BOXES),
        "out": (BOXES, 1),
    }
    weights = {name: torch.randn(shape) / shape[0] ** 0.5 for name, shape in shapes.items()}
    weights |= {f"{name}_bias": torch.zeros(shape[1]) for name, shape in shapes.items()}
    weights |= {"names": torch.randn(len(names), NAMES) / 20, "words": torch.randn(len(words), WORDS) / 20}
    return {name: weight.requires_grad_() for name, weight in weights.items()}


def thinned(tokens, size, share):
    """Forgets some words of the vocabulary, since other sites have other names and languages."""
    is_kept = (torch.rand(size) >= share)[tokens.rows]
    return model.Tokens(tokens.rows[is_kept], torch.cat([torch.zeros(1).long(), is_kept.cumsum(0)])[tokens.edges])


def loss_of(scores, example):
    """Adds the cross-entropy, by words, to what the page's F1 falls short by."""
    labels, counts, chances = example.labels, example.counts, torch.sigmoid(scores)
    wanted = (labels * counts).sum()
    f1 = 2 * (chances * labels * counts).sum() / ((chances * counts).sum() + wanted + 1)
    entropy = torch.nn.functional.binary_cross_entropy_with_logits(scores, labels, reduction="none")
    return 1 - f1 + (entropy * (counts + 2)).sum() / (counts + 2).sum()


def fit(examples, inputs, names, words):
    """Gives the running mean of the weights, which does better on new sites than the last step's."""
    weights = new_weights(examples[0].features, names, words)
    mean = {name: weight.detach().clone() for name, weight in weights.items()}
    optimizer = torch.optim.AdamW(weights.values(), RATE, weight_decay=DECAY, fused=True)
    for _ in range(EPOCHS):
        for step, example in enumerate(random.sample(examples, len(examples)), 1):
            own_names, own_words = inputs[example.row["id"]]
            word_dropout = 1 if random.random() < 0.15 else WORD_DROPOUT
            tokens = thinned(own_names, len(names), WORD_DROPOUT), thinned(own_words, len(words), word_dropout)
            scores = model.logits(torch, weights, example.features, *tokens, lambda x: torch.dropout(x, DROPOUT, True))
            loss_of(scores, example).backward()
            if step % BATCH == 0:
                torch.nn.utils.clip_grad_norm_(weights.values(), 2)
                optimizer.step()
                optimizer.zero_grad()
                for name, weight in weights.items():
                    mean[name].lerp_(weight.detach(), 0.002)
    return mean


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("pages")
    parser.add_argument("--trial", action="store_true")
    arguments = parser.parse_args()
    random.seed(0), torch.manual_seed(0), torch.set_num_threads(1)
    examples = list(filter(None, (example_of(row) for row in rows_in(arguments.pages) if fold_of(row) != HELD_BACK)))
    tried = [example for example in examples if arguments.trial and fold_of(example.row) == TRIAL]
    fitted = [one for one in examples if one.labels.any() and not (arguments.trial and fold_of(one.row) == TRIAL)]
    names, words = vocabulary_of(fitted, "names"), vocabulary_of(fitted, "words", MOST_WORDS)
    inputs = {
        one.row["id"]: [
            model.Tokens(*map(torch.from_numpy, model.tokens_of(*pair)))
            for pair in ((one.names, names), (one.words, words))
        ]
        for one in examples
    }
    weights = fit(fitted, inputs, names, words)
    if arguments.trial:
        scores = []
        for one in tried:
            is_kept = model.logits(torch, weights, one.features, *inputs[one.row["id"]]) > 0
            scores.append(text_f1(" ".join(np.array(one.texts, object)[is_kept.numpy()]), one.row["main_text"]))
        print(f"F1 of the model alone, on {len(tried)} pages: {np.mean(scores):.3f}")
        return
    arrays = {name: weight.numpy().astype(np.float16) for name, weight in weights.items()}
    np.savez_compressed(Path(model.__file__).with_name("weights.npz"), name_list=[*names], word_list=[*words], **arrays)


if __name__ == "__main__":
    main()
