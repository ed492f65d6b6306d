from dataclasses import replace

import numpy as np

from posearena.drawing.tracks import PALETTE, TrackArtist
from posearena.structures import COCO, Poses


def test_neighbours_differ_in_colour_whatever_their_numbers_and_keep_it():
    rng, artist = np.random.default_rng(0), TrackArtist(COCO)
    ids = (len(PALETTE) * rng.permutation(30)).tolist()
    places = np.column_stack([np.linspace(0, 1, 30), np.zeros(30)])
    few = artist.colours(ids[:8], places[:8])
    assert len(set(few)) == 8
    colours = artist.colours(ids, places)
    assert colours[:8] == few
    assert (abs(np.diff(np.array(colours), axis=0)).max(axis=1) > 80).all()


def test_a_track_shows_its_number_even_at_the_pictures_edge():
    joints = np.random.default_rng(0).uniform(-5, 40, (1, 17, 2))
    poses, image = Poses(joints, np.ones((1, 17)), np.ones(1)), np.zeros((90, 120, 3), np.uint8)

    def drawn(id, first=0):
        return TrackArtist(COCO, first)(image, replace(poses, track_ids=np.array([id])))

    assert np.array_equal(drawn(7, first=1), drawn(8))
    assert 10 < (drawn(7) != drawn(8)).any(axis=2).sum() < 400
