"""Downloads from a server on this machine that can drop connections and ignore ranges."""

import io
import stat
import tarfile
import threading
import zipfile
from http.server import BaseHTTPRequestHandler, HTTPServer

import numpy as np
import pytest

from posearena.datasets.download import download
from posearena.datasets.generate import generate
from posearena.datasets.unpack import unpack
from posearena.drawing.scenes import Scenes
from posearena.errors import InputError
from posearena.formats import read_split
from posearena.formats.listed import read_listed_image

NOISE = np.random.default_rng(0).bytes(30_000)
LABELS = "annotations_trainval2017.zip"


def zipped(members):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(members):
    """Content that is text stands for a link to that path."""
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in members.items():
            info = tarfile.TarInfo(name)
            if isinstance(content, str):
                info.type, info.linkname, content = tarfile.SYMTYPE, content, b""
            info.size = len(content)
            archive.addfile(info, io.BytesIO(content))
    return buffer.getvalue()


def contents(folder, prefix):
    return {f"{prefix}/{path.name}": path.read_bytes() for path in folder.iterdir()}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server, name = self.server, self.path.lstrip("/")
        start = int(self.headers.get("Range", "bytes=0-")[6:-1]) * server.ranges
        server.requests.append((name, start))
        if name not in server.files:
            return self.send_error(404)
        if start >= len(server.files[name]):
            return self.send_error(416)
        body = server.files[name][start:]
        self.send_response(206 if start else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(
            body[: server.cuts.pop(0)] if name == "val2017.zip" and server.cuts else body
        )

    def log_message(self, *_):
        pass


@pytest.fixture
def server(monkeypatch):
    """`cuts` lists the bytes after which successive downloads of the pictures are dropped."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    with HTTPServer(("127.0.0.1", 0), Handler) as server:
        labels = {f"annotations/person_keypoints_{s}2017.json": b"{}" for s in ("train", "val")}
        server.files = {LABELS: zipped(labels), "val2017.zip": zipped({"val2017/1.jpg": NOISE})}
        server.requests, server.cuts, server.ranges = [], [], True
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def starts(server):
    return [start for name, start in server.requests if name == "val2017.zip"]


def assert_readable(folder):
    for split in "train", "val":
        assert read_listed_image(read_split(folder, split), 0).shape == (240, 320, 3)


def test_coco_on_the_command_line_and_only_once(tmp_path, server, cli):
    source, out = tmp_path / "source", tmp_path / "coco"
    generate(source, "coco", Scenes(1, 1))
    labels = contents(source / "annotations", "annotations")
    labels = {name.replace(".json", "2017.json"): content for name, content in labels.items()}
    server.files = {LABELS: zipped(labels | {"annotations/captions_val2017.json": b"{}"})}
    for split in "train", "val":
        server.files[f"{split}2017.zip"] = zipped(contents(source / split, f"{split}2017"))
    cli("data", "download", "coco", "--out", out, "--mirror", server.url)
    assert_readable(out)
    assert contents(out / "annotations", "annotations") == labels
    assert not list(out.rglob("*.zip"))
    download("coco", out, server.url)
    assert len(server.requests) == 3


def test_mpii_is_usable_without_the_kit_and_gets_it_later(tmp_path, server, capsys):
    source, out = tmp_path / "source", tmp_path / "mpii"
    generate(source, "mpii", Scenes(2, 1, people=(2, 2)))
    release = "mpii_human_pose_v1_u12_1.mat"
    server.files = {
        "mpii_human_pose_v1_u12_2.zip": zipped({f"v1/{release}": (source / release).read_bytes()}),
        "mpii_human_pose_v1.tar.gz": tarred(contents(source / "images", "images")),
    }
    download("mpii", out, server.url)
    assert "Going on without groups_v12.mat" in capsys.readouterr().err
    assert_readable(out)
    groups = (source / "groups_v12.mat").read_bytes()
    server.files = {"evalMPII.zip": zipped({"eval/groups_v12.mat": groups, "eval/run.m": b""})}
    download("mpii", out, server.url)
    assert (out / "groups_v12.mat").read_bytes() == groups


def test_a_dropped_connection_resumes_at_once_or_on_the_next_run(tmp_path, server):
    server.cuts = [5000, 7000, 0]
    with pytest.raises(InputError, match=r"val2017.zip: .* byte 12,000 .* again to resume"):
        download("coco-val", tmp_path, server.url)
    assert not (tmp_path / "val2017").exists()
    download("coco-val", tmp_path, server.url)
    assert starts(server) == [0, 5000, 12000, 12000]
    assert (tmp_path / "val2017/1.jpg").read_bytes() == NOISE


def test_a_server_that_cannot_resume_starts_over(tmp_path, server):
    server.cuts, server.ranges = [5000], False
    download("coco-val", tmp_path, server.url)
    assert starts(server) == [0, 0]
    assert (tmp_path / "val2017/1.jpg").read_bytes() == NOISE


def test_a_download_that_was_stopped_at_its_last_byte(tmp_path, server):
    (tmp_path / ".downloads").mkdir()
    (tmp_path / ".downloads/val2017.zip.part").write_bytes(server.files["val2017.zip"])
    download("coco-val", tmp_path, server.url)
    assert (tmp_path / "val2017/1.jpg").read_bytes() == NOISE


def test_a_corrupt_download_is_fetched_anew(tmp_path, server):
    good = server.files["val2017.zip"]
    server.files["val2017.zip"] = good[:9000] + bytes(10) + good[9010:]
    with pytest.raises(InputError, match="was damaged"):
        download("coco-val", tmp_path, server.url)
    assert not (tmp_path / "val2017/1.jpg").exists()
    server.files["val2017.zip"] = good
    download("coco-val", tmp_path, server.url)
    assert (tmp_path / "val2017/1.jpg").read_bytes() == NOISE


def test_a_missing_archive_is_a_plain_message(tmp_path, server, cli):
    done = cli("data", "download", "mpii", "--out", tmp_path, "--mirror", server.url, fails=True)
    assert f"{server.url}/mpii_human_pose_v1_u12_2.zip: HTTP Error 404" in done.stderr


def _zip_link():
    info = zipfile.ZipInfo("link")
    info.external_attr = stat.S_IFLNK << 16
    return zipped({info: b".."})


@pytest.mark.parametrize(
    ("name", "build", "cause"),
    [
        ("a.zip", lambda root: zipped({"../escaped": b"x"}), "leads out"),
        ("a.zip", lambda root: zipped({"images\\..\\..\\escaped": b"x"}), "leads out"),
        ("a.tar.gz", lambda root: tarred({f"{root}/escaped": b"x"}), "leads out"),
        ("a.tar.gz", lambda root: tarred({"up": "..", "up/escaped": b"x"}), "not a plain file"),
        ("a.zip", lambda root: _zip_link(), "not a plain file"),
        ("a.zip", lambda root: zipped({"zeros": bytes(10**6)}), "over 100 times its size"),
        ("a.tar.gz", lambda root: tarred({"1.jpg": NOISE})[:20_000], "was damaged"),
        ("a.zip", lambda root: b"<html>Sign in to the network</html>", "was damaged"),
    ],
)
def test_a_bad_archive_is_refused_and_writes_nothing(tmp_path, name, build, cause):
    archive = tmp_path / name
    archive.write_bytes(build(tmp_path))
    with pytest.raises(InputError, match=f"{name}: .*{cause}"):
        unpack(archive, tmp_path / "out")
    assert {path for path in tmp_path.rglob("*") if not path.is_dir()} <= {archive}


def test_a_wrong_checksum_at_the_end_of_a_tar_is_noticed(tmp_path):
    archive = tmp_path / "a.tar.gz"
    content = tarred({"1.jpg": NOISE})
    archive.write_bytes(content[:-8] + bytes(4) + content[-4:])
    with pytest.raises(InputError, match=r"was damaged \(CRC"):
        unpack(archive, tmp_path / "out")
