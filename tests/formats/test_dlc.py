"""pandas writes the tables that are read, as DeepLabCut does, and opens those that are written."""

import pickle
import tracemalloc
from dataclasses import replace

import h5py
import numpy as np
import pandas as pd
import pytest
import yaml
from PIL import Image

from posearena.datasets.check import check
from posearena.errors import InputError
from posearena.formats import read_annotations, read_results, read_split, read_splits
from posearena.formats.dlc import DeepLabCut, predictions
from posearena.formats.origins import Origin, Place
from posearena.formats.pose_output import ListedOutput, PoseOutput
from posearena.formats.sources import labels_of
from posearena.outputs import claim
from posearena.structures import Poses, Skeleton

pytestmark = pytest.mark.filterwarnings("ignore:(?s).*pickle")

PARTS = ["snout", "left_ear", "right_ear", "queue_é"]
MOUSE = Skeleton.from_names(PARTS)
JOINTS = np.random.default_rng(0).uniform(3, 44, (12, 2, 4, 2)).round(2)  # Rows, animals, parts.
JOINTS[:, 0, 1] = JOINTS[1, 1] = np.nan
LEVELS = ["scorer", "individuals", "bodyparts", "coords"]


def frame(values, index, scorer="ann", parts=PARTS):
    """From (R, A, K, 2 or 3) values. One animal has no level of individuals."""
    names = [[scorer], ["m1", "m2"], parts, ["x", "y", "likelihood"][: values.shape[3]]]
    kept = [0, 1, 2, 3] if values.shape[1] > 1 else [0, 2, 3]
    columns = pd.MultiIndex.from_product([names[n] for n in kept], names=[LEVELS[n] for n in kept])
    return pd.DataFrame(values.reshape(len(values), -1), index, columns)


def rows(video, count=3, joint=None):
    paths = [("labeled-data", video, f"img{n:03}.png") for n in range(count)]
    return pd.Index([joint.join(path) for path in paths] if joint else paths)


def save(table, path, layout="fixed", key="df_with_missing"):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".csv":
        table.to_csv(path)
    else:
        table.to_hdf(path, key=key, format=layout, mode="w")
    return path


def collected(project, video, table=None, name="CollectedData_ann.csv", layout="fixed"):
    table = frame(JOINTS[:3], rows(video)) if table is None else table
    path = save(table, project / "labeled-data" / video / name, layout)
    for n in range(len(table)):
        Image.new("RGB", (64, 48)).save(path.parent / f"img{n:03}.png")
    return path


def configure(project, **settings):
    usual = {"scorer": "ann", "bodyparts": "MULTI!", "multianimalbodyparts": PARTS}
    videos = {f"D:\\x\\videos\\{name}.avi": {} for name in ("mon", "tue")}
    (project / "config.yaml").write_text(yaml.safe_dump(usual | {"video_sets": videos} | settings))
    return project / "config.yaml"


def assert_joints(found, expected):
    expected = np.reshape(expected, (-1, *np.shape(found)[1:]))
    np.testing.assert_allclose(found, expected[~np.isnan(expected).all(axis=(1, 2))], atol=1e-4)


@pytest.mark.parametrize("animals", [1, 2])
@pytest.mark.parametrize(
    ("suffix", "layout", "joint"),
    [
        (".csv", "", None),
        (".csv", "", "\\"),
        (".h5", "fixed", None),
        (".h5", "fixed", "/"),
        (".h5", "table", "\\"),
    ],
)
def test_every_layout_gives_the_same_labels(tmp_path, monkeypatch, animals, suffix, layout, joint):
    table = frame(JOINTS[:3, :animals], rows("007", joint=joint))
    path = collected(tmp_path, "007", table, f"CollectedData_ann{suffix}", layout)
    for name in "load", "loads", "Unpickler":
        monkeypatch.setattr(pickle, name, lambda *_, **__: pytest.fail("a pickle was run"))
    truth = read_annotations(path)
    assert truth.skeleton.joints == tuple(PARTS)
    assert truth.path(2) == path.with_name("img002.png")
    assert_joints(truth.people.labelled_joints, JOINTS[:3, :animals])


@pytest.mark.parametrize("layout", ["fixed", "table"])
def test_columns_of_several_types_keep_their_order(tmp_path, layout):
    table = frame(JOINTS[:3, 1:].clip(3).round(), rows("mon", joint="/")).fillna(5)
    mixed = table.astype({table.columns[2]: int, table.columns[5]: np.float32})
    truth = read_annotations(collected(tmp_path, "mon", mixed, "CollectedData_ann.h5", layout))
    assert_joints(truth.people.labelled_joints, table.to_numpy())


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    table = frame(JOINTS[:3], rows("mon", joint="/"))
    path = collected(tmp_path, "mon", table, "CollectedData_ann.h5", "table")
    with h5py.File(path, "r+") as file:
        making = f"cos\nmkdir\n(V{tmp_path / 'ran'}\ntR."
        file["df_with_missing"].attrs["non_index_axes"] = np.bytes_(making)
    with pytest.raises(InputError, match="pickle, which is never run"):
        read_annotations(path)
    assert not (tmp_path / "ran").exists()


def test_pickled_numbers_give_way_to_the_csv(tmp_path):
    table = frame(JOINTS[:3], rows("mon")).astype(object)
    with pytest.raises(InputError, match="Give the CSV"):
        read_annotations(collected(tmp_path, "mon", table, "CollectedData_ann.h5"))
    collected(tmp_path, "mon")
    assert_joints(read_annotations(configure(tmp_path)).people.labelled_joints, JOINTS[:3])


def test_landmarks_and_pictures_with_no_label_are_left_out(tmp_path):
    table = frame(JOINTS[:3], rows("mon"))
    table.iloc[1] = np.nan
    table["ann", "single", "spout", "x"] = table["ann", "single", "spout", "y"] = 5.0
    truth = read_annotations(collected(tmp_path, "mon", table))
    assert_joints(truth.people.labelled_joints, JOINTS[[0, 2]])
    assert len(truth) == 2 and "spout" in truth.notes[0] and "1 picture has" in truth.notes[1]


def test_a_project_joins_its_videos_by_its_config(tmp_path):
    collected(tmp_path, "mon", frame(JOINTS[:6], rows("mon", 6)), "CollectedData_ann.h5")
    collected(tmp_path, "mon", frame(JOINTS[:6] + 1, rows("mon", 6)))
    collected(tmp_path, "mon", name="CollectedData_bob.csv")
    reordered = frame(JOINTS[6:, :, ::-1], rows("renamed-since", 6), parts=PARTS[::-1])
    collected(tmp_path, "tue", reordered)
    collected(tmp_path, "tue_cropped")
    with pytest.raises(InputError, match="both CollectedData_ann and CollectedData_bob"):
        read_annotations(tmp_path)
    limbs = [["snout", "left_ear"], ["objectA", "bodypart3"]]
    whole = read_annotations(configure(tmp_path, multianimalbodyparts=PARTS[:3], skeleton=limbs))
    assert_joints(whole.people.labelled_joints, JOINTS[:, :, :3])
    assert whole.skeleton.limbs == (("snout", "left_ear"),)
    assert all(word in " ".join(whole.notes) for word in ("differs", "scorer ann", "queue_é"))
    for folder in tmp_path, tmp_path / "labeled-data":
        shares = [read_split(folder, split).images.files for split in ("train", "val")]
        assert sorted(np.concatenate(shares)) == sorted(whole.images.files)
    assert not check(tmp_path).num_problems


def test_predicting_on_a_videos_folder_takes_all_its_pictures(tmp_path):
    folder = collected(tmp_path, "mon").parent
    assert labels_of(folder) is None and len(labels_of(tmp_path)) == 1


def test_a_spreadsheets_copy_gives_the_same_labels(tmp_path):
    path = collected(tmp_path, "mon")
    text = path.read_text().replace(",", ";").replace(".", ",").replace(",png", ".png")
    path.write_text(text.replace("\n", ";\r\n") + ";;;\r\n", "utf-8-sig", newline="")
    assert_joints(read_annotations(path).people.labelled_joints, JOINTS[:3])


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (f",{JOINTS[2, 1, 3, 1]}\n", "\n", "line 7 has 18 cells"),
        (f",{JOINTS[2, 1, 3, 1]}\n", ",\n", "img002.png has just one of x and y"),
        (f",{JOINTS[2, 1, 3, 1]}\n", ",1.2.3\n", "line 7: '1.2.3' is not a number"),
        (f",{JOINTS[2, 1, 3, 1]}\n", ',"1,234"\n', "both points .* and commas"),
        ("img002", "img000", "img000.png is labelled twice"),
        ("m2", "m1", "column m1 snout x twice"),
        ("bodyparts", "parts", "line 3 should begin"),
    ],
)
def test_faults_are_named(tmp_path, old, new, cause):
    path = collected(tmp_path, "mon")
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(InputError, match=f"CollectedData_ann.csv: .*{cause}"):
        read_annotations(path)


@pytest.mark.parametrize("suffix", [".csv", ".h5"])
def test_an_analysis_is_paired_by_the_video_in_its_name_or_by_path(tmp_path, suffix):
    collected(tmp_path, "mon"), collected(tmp_path, "tue")
    truth = read_annotations(configure(tmp_path))
    values = np.concatenate([JOINTS, JOINTS[..., :1] * 0 + 0.5], axis=3)
    values[1, 1] = -1
    table = frame(values, range(12), "DLC_net")
    path = save(table, tmp_path / f"tueDLC_net_el{suffix}", "table", "tracks")
    poses = read_results(path, truth)
    assert list(map(len, poses)) == [0, 0, 0, 2, 1, 2]
    assert_joints(Poses.concatenate(list(poses)).joints, JOINTS[:3])
    assert poses[5].track_ids.tolist() == [0, 1] and poses[5].scores.tolist() == [0.5, 0.5]
    by_path = save(frame(values[:3], rows("mon")), tmp_path / f"machinelabels{suffix}")
    assert list(map(len, read_results(by_path, truth))) == [2, 1, 2, 0, 0, 0]
    with pytest.raises(InputError, match="holds a model's results"):
        read_annotations(path)


def write(path, poses, tracked=False):
    video = path.with_name("mon.mp4")
    output = PoseOutput(path, DeepLabCut(), Origin(MOUSE, video, True, "net", tracked=tracked))
    claim(output.files)
    with output.writer() as take:
        for number, each in poses:
            take(Place(number, video, (64, 48), number), each)


def opened(path, levels=4):
    if path.suffix == ".h5":
        return pd.read_hdf(path, "df_with_missing")
    return pd.read_csv(path, header=list(range(levels)), index_col=0)


def posed(row, tracks=None):
    scores = 0.5 * ~np.isnan(JOINTS[row, ..., 0])
    return Poses(JOINTS[row], scores, np.array([0.25, 0.5]), None, tracks)


@pytest.mark.parametrize("name", ["out.csv", "out.h5"])
def test_a_videos_table_has_every_frame_and_each_track(tmp_path, name):
    path = tmp_path / name
    write(path, [(0, posed(0)[:1]), (1, Poses.empty(4))])
    single = opened(path, 3)
    assert single.columns.names == ["scorer", "bodyparts", "coords"] and len(single) == 2
    write(path, [(0, posed(0))])
    assert opened(path)["posearena_net", "untracked1", "snout", "x"][0] == JOINTS[0, 1, 0, 0]
    write(path, [(0, posed(0, np.array([4, 2]))), (2, posed(2, np.array([2, 4])))], True)
    table = opened(path)
    assert table.columns.names == LEVELS and table.index.tolist() == [0, 1, 2]
    assert table.columns.unique("individuals").tolist() == ["track_2", "track_4"]
    values = table.to_numpy().reshape(3, 2, 4, 3)
    np.testing.assert_allclose(values[[0, 2], ..., :2], [JOINTS[0, ::-1], JOINTS[2]])
    assert np.isnan(values[1]).all() and np.isnan(values[2, 0, 1]).all()
    save(table.rename(columns={"posearena_net": "DLC_net"}), path)
    with pytest.raises(InputError, match="would be overwritten"):
        write(path, [])


def test_many_short_tracks_take_turns_in_flat_memory(tmp_path, monkeypatch, capsys):
    monkeypatch.setattr(predictions, "_BLOCK_CELLS", 2**10)
    peaks = []
    for count in 300, 1500:
        tracemalloc.start()
        write(
            tmp_path / "a.csv",
            ((n, posed(2, np.array([0, 1 + n // 3]))) for n in range(count)),
            True,
        )
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] - peaks[0] < 1200 * 2 * 4 * 3 * 8 / 2
    present = opened(tmp_path / "a.csv").xs(("snout", "x"), axis=1, level=(2, 3)).notna().to_numpy()
    assert present.shape == (1500, 3) and (present.sum(axis=1) == 2).all()
    assert present[:9, 1].tolist() == [True] * 3 + [False] * 3 + [True] * 3
    assert "501 tracks take turns" in capsys.readouterr().err


@pytest.mark.parametrize("name", ["out.csv", "out.h5"])
def test_a_datasets_table_is_its_results(tmp_path, name):
    collected(tmp_path, "mon"), collected(tmp_path, "tue")
    truth = read_annotations(config := configure(tmp_path))
    output = PoseOutput(tmp_path / name, DeepLabCut(), Origin(MOUSE, config, False))
    ListedOutput(output, truth).write([truth.people_in(n).as_poses() for n in range(6)])
    assert opened(output.path).index.tolist() == truth.images.files.tolist()
    found = Poses.concatenate(list(read_results(output.path, truth)))
    assert_joints(found.joints, truth.people.labelled_joints)


def test_a_converted_project_keeps_its_splits_and_joints(cli, every_format, tmp_path):
    done = cli("data", "convert", every_format / "coco", out := tmp_path / "out", "--format", "dlc")
    assert "cannot hold" in done.stdout + done.stderr
    for split in "train", "val":
        before, after = read_split(every_format / "coco", split), read_split(out, split)
        assert_joints(after.people.labelled_joints, before.people.labelled_joints)
        assert (after.skeleton, after.noun) == (before.skeleton, before.noun)
        for other in (
            read_split(out / "config.yaml", split),
            read_splits(out / "config.yaml")[split],
        ):
            assert other.images.files.tolist() == after.images.files.tolist()
    assert not check(out).num_problems
    table = pd.read_hdf(path := out / "labeled-data/val/CollectedData_posearena.h5")
    copy = pd.read_csv(path.with_suffix(".csv"), header=[0, 1, 2, 3], index_col=[0, 1, 2])
    pd.testing.assert_frame_equal(table, copy)
    config = yaml.safe_load((out / "config.yaml").read_text())
    assert config["individuals"] == table.columns.unique("individuals").tolist()
    assert all(out.joinpath(*row).is_file() for row in table.index)


def test_the_tracks_of_pictures_come_back_as_tracks(tmp_path):
    collected(tmp_path, "mon")
    truth = read_annotations(config := configure(tmp_path))
    output = PoseOutput(tmp_path / "a.csv", DeepLabCut(), Origin(MOUSE, config, False))
    poses = [truth.people_in(n).as_poses() for n in range(3)]
    ids = [np.arange(len(each))[::-1] for each in poses]
    ListedOutput(output, truth).write(
        [replace(each, track_ids=own) for each, own in zip(poses, ids, strict=True)]
    )
    assert read_results(output.path, truth)[2].track_ids.tolist() == sorted(ids[2])
