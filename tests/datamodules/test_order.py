from collections import Counter

import numpy as np

from posearena.datamodules.order import Batches, Stream, widening


def test_ranks_share_out_one_stream_that_visits_each_subject_once_in_a_pass():
    stream = Stream([np.arange(20) // 3], [np.zeros(20)], [1], seed=3)
    whole = list(Batches(stream, 7, 6))
    subjects = [draw.subject for batch in whole for draw in batch]
    assert sorted(subjects[:20]) == sorted(subjects[20:40]) == list(range(20))
    assert subjects[:20] != subjects[20:40]
    shares = [list(Batches(stream, 7, 6, rank=rank, ranks=3)) for rank in range(3)]
    for batch, *parts in zip(whole, *shares, strict=True):
        assert sorted(batch) == sorted(draw for part in parts for draw in part)
    assert len({draw.seed for batch in whole for draw in batch}) == 42
    assert next(iter(Batches(stream, 7, 6, done=lambda: 2))) == whole[2]


def test_an_images_people_come_in_twos_that_change_with_each_pass():
    images = np.arange(400) // 4
    stream = Stream([images], [np.zeros(400)], [1], 0)
    passes = np.reshape([stream.draw(n).subject for n in range(800)], (2, 200, 2))
    assert (images[passes[..., 0]] == images[passes[..., 1]]).all()
    assert (np.diff(images[passes[..., 0]]) == 0).mean() < 0.05
    first, second = (set(map(frozenset, pairs.tolist())) for pairs in passes)
    assert len(first & second) < 100


def test_a_mixture_follows_its_weights_in_every_batch_whatever_the_sizes():
    images = [np.arange(5), np.arange(900)]
    batches = list(Batches(Stream(images, images, [3, 1], 0), 8, 400))
    assert all(Counter(draw.source for draw in batch) == {0: 6, 1: 2} for batch in batches)
    rare = [draw.subject for batch in batches for draw in batch if draw.source == 1]
    assert len(set(rare)) == len(rare)


def test_easy_first_begins_with_few_people_and_ends_with_all():
    crowding = np.random.default_rng(0).permutation(100)
    stream = Stream([np.arange(100)], [crowding], [1], 0)
    seen = [
        {crowding[stream.draw(n, widening(spent)).subject] for n in range(100)}
        for spent in (0, 0.25, 0.5)
    ]
    assert [max(counts) for counts in seen] == [24, 61, 99] and len(seen[-1]) == 100
