import json
import struct
from dataclasses import dataclass

import google_crc32c
import numpy as np
import pytest
from hypothesis import settings

from channelchart.cli.app import run
from channelchart.dataset import Dataset
from channelchart.measurements import Measurements

settings.register_profile("quick", max_examples=25, deadline=None, derandomize=True, database=None)
settings.load_profile("quick")

SLOW = ("tests/methods/", "tests/test_", "tests/experiments/")


def pytest_collection_modifyitems(items):
    """The slow files go first, so that the quick ones even out the workers at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith(SLOW))


@dataclass
class Outcome:
    code: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Runs the command line in this process: cli("info", path) gives .code, .out and .err."""

    def call(*words):
        capsys.readouterr()
        code = run([str(word) for word in words])
        return Outcome(code, *capsys.readouterr())

    return call


@pytest.fixture(scope="session")
def small_dataset():
    """300 line-of-sight users of a 16-antenna line array; the first 60 walk along a line, and a fifth are anchors."""
    rng = np.random.default_rng(0)
    users = np.c_[rng.uniform(50, 150, 300), rng.uniform(-80, 80, 300), np.full(300, 1.5)]
    users[:60, :2] = np.linspace([70, -50], [130, 50], 60)
    antennas = np.outer(np.arange(16) - 7.5, [0, 0.075, 0]) + np.array([0, 0, 10])
    ranges = np.linalg.norm(users[:, None] - antennas, axis=2)
    csi = np.exp(-2j * np.pi * ranges / 0.15) / ranges
    csi += 5e-4 * (rng.normal(size=csi.shape) + 1j * rng.normal(size=csi.shape))
    moving = np.arange(300) < 60
    measurements = Measurements(
        csi[:, None, :, None],
        frequencies_hz=np.array([2e9]),
        timestamps_s=np.where(moving, np.arange(300), np.nan),
        track=np.where(moving, 0, -1),
        antenna_positions_m=antennas[None],
        max_speed_mps=3.0,
    )
    data = Dataset(measurements, users)
    return data.with_anchors(data.reveal_anchors(0.2))


class TensorFlowWriter:
    """Encodes TFRecords byte by byte, so that the reader's schema is not checked against itself."""

    @staticmethod
    def varint(number):
        groups = [number >> shift & 127 for shift in range(0, max(number.bit_length(), 1), 7)]
        return bytes([group | 128 for group in groups[:-1]] + groups[-1:])

    def field(self, number, content):
        if isinstance(content, int):
            return self.varint(number << 3) + self.varint(content)
        return self.varint(number << 3 | 2) + self.varint(len(content)) + content

    def feature(self, value):
        if isinstance(value, float):
            return self.field(2, self.field(1, struct.pack("<f", value)))
        if isinstance(value, bytes):
            tensor = self.field(1, 7) + self.field(2, b"") + self.field(8, value)
        else:
            shape = b"".join(self.field(2, self.field(1, size)) for size in value.shape)
            kind = {"float32": 1, "float64": 2, "complex64": 8}[value.dtype.name]
            tensor = self.field(1, kind) + self.field(2, shape) + self.field(4, value.tobytes())
        return self.field(1, self.field(1, tensor))

    def example(self, features):
        entries = (self.field(1, key.encode()) + self.field(2, self.feature(value)) for key, value in features.items())
        return self.field(1, b"".join(self.field(1, entry) for entry in entries))

    @staticmethod
    def checked(data):
        crc = google_crc32c.value(data)
        return data + struct.pack("<I", ((crc >> 15 | crc << 17) + 0xA282EAD8) % 2**32)

    def write(self, path, records):
        payloads = [record if isinstance(record, bytes) else self.example(record) for record in records]
        path.write_bytes(b"".join(self.checked(struct.pack("<Q", len(p))) + self.checked(p) for p in payloads))
        return path


@pytest.fixture(scope="session")
def writer():
    return TensorFlowWriter()


@pytest.fixture(scope="session")
def random_csi():
    def draw(*shape):
        return np.random.default_rng(0).normal(size=(*shape, 2)).astype(np.float32).view(np.complex64)[..., 0]

    return draw


@pytest.fixture
def dichasus(tmp_path, writer, random_csi):
    """Six records of two 2 x 2 arrays, stored shuffled, shifted and miscalibrated: the path, CSI and records."""
    rng = np.random.default_rng(1)
    csi, order = random_csi(6, 2, 4, 32), rng.permutation(8).reshape(2, 2, 2)
    sto, cpo = rng.normal(size=(2, 8))
    stored = np.empty((6, 8, 32), complex)
    stored[:, order.ravel()] = csi.reshape(6, 8, 32)
    stored = np.fft.ifftshift(stored / np.exp(1j * (2 * np.pi * np.outer(sto, range(32)) / 32 + cpo[:, None])), -1)
    records = [
        {"csi": np.stack([h.real, h.imag], -1).astype(np.float32), "pos-tachy": np.array([n, 2.0, 3]), "time": time}
        for n, (h, time) in enumerate(zip(stored, [0.0, 1.0, 0.5, 1.5, 2.0, 2.5], strict=True))
    ]
    pose = {"spacingX": 0.1, "spacingY": 0.2, "location": [1, 2, 3], "direction": [0, 1, 0]}
    spec = {"frequency": 1e9, "bandwidth": 32e6, "antennas": [pose | {"assignments": a} for a in order.tolist()]}
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    (tmp_path / "reftx-offsets-run.json").write_text(json.dumps({"sto": sto.tolist(), "cpo": cpo.tolist()}))
    return writer.write(tmp_path / "run.tfrecords", records), csi, records
