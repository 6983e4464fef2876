import itertools
import json
import struct
import tracemalloc
import zlib
from dataclasses import replace
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from specs.claims import SAMPLES

import netproof
from netproof.formats.certificate import pools, sections
from netproof.formats.certificates import decode, encode, load_certificate, save_certificate
from netproof.model.certificate import LOWERING, Certificate, Part, Proof
from netproof.model.errors import InputError
from netproof.model.verdict import Arithmetic

SAMPLE = SAMPLES / "version-1.cert"
SIZES = st.integers(0, 4)


@st.composite
def proofs(draw):
    entries = draw(SIZES)
    entry = st.tuples(st.integers(0, 99), st.fractions())
    return Proof(
        draw(arrays(np.int32, (draw(SIZES), 3))),
        draw(arrays(np.int32, entries)),
        draw(arrays(np.float64, entries)),
        draw(arrays(np.uint8, (draw(SIZES), draw(SIZES)))),
        tuple(draw(st.lists(st.lists(entry, max_size=2).map(tuple), max_size=2))),
        draw(arrays(np.float16, draw(SIZES))),
    )


def content_of(certificate):
    def bits(proof):
        pools = proof.steps, proof.indices, proof.numbers, proof.hints, proof.slopes
        return [(pool.dtype, pool.shape, pool.tobytes()) for pool in pools], proof.exact

    parts = [(part.arithmetics, list(map(bits, part.proofs))) for part in certificate.parts]
    return vars(certificate) | {"parts": parts}


PARTS = st.builds(
    Part,
    st.frozensets(st.sampled_from(Arithmetic), min_size=1),
    st.lists(proofs(), max_size=3).map(tuple),
)


@given(st.lists(PARTS, max_size=2))
def test_every_bit_survives(parts):
    certificate = Certificate("a" * 64, "b" * 64, tuple(parts), Fraction(1, 3))
    assert content_of(decode(encode(certificate))) == content_of(certificate)


def test_version_1_keeps_its_meaning(tmp_path):
    proof = Proof(
        np.array([[0, 0, 0], [1, 0, 1], [3, -1, 1], [4, 0, 0]], np.int32),
        np.array([1, 300], np.int32),
        np.array([0.1, 2.0]),
        np.array([[7, 255]], np.uint8),
        (((8, Fraction(-1, 3)), (2, Fraction(2**70))),),
    )
    parts = tuple(Part(frozenset([arithmetic]), (proof, proof)) for arithmetic in Arithmetic)
    expected = Certificate("a" * 64, "b" * 64, parts, Fraction(1, 2**20))
    save_certificate(expected, tmp_path / "again.cert")
    for path in SAMPLE, tmp_path / "again.cert":
        assert content_of(load_certificate(path)) == content_of(expected)


def as_version_2():
    return encode(load_certificate(SAMPLE))


@pytest.mark.parametrize("version", [SAMPLE.read_bytes, as_version_2])
def test_any_byte_may_be_damaged_without_a_traceback(version):
    content, refused = version(), 0
    for at, value in itertools.product(range(len(content)), (0, 1, 0x5B, 0xFF)):
        try:
            decode(content[:at] + bytes([value]) + content[at + 1 :])
        except InputError:
            refused += 1
    assert refused > 3 * len(content)


@pytest.mark.parametrize("version", [SAMPLE.read_bytes, as_version_2])
def test_a_file_cut_anywhere_is_refused(version):
    content = version()
    for length in range(len(content)):
        with pytest.raises(InputError):
            decode(content[:length])


def with_section(number, data):
    magic, header, body = SAMPLE.read_bytes().split(b"\n", 2)
    fields = json.loads(header)
    start, size = sum(fields["sections"][:number]), fields["sections"][number]
    packed = zlib.compress(data)
    fields["sections"][number] = len(packed)
    body = body[:start] + packed + body[start + size :]
    return b"\n".join([magic, json.dumps(fields).encode(), body])


@pytest.mark.parametrize(
    ("damage", "cause"),
    [
        (lambda content: b"(assert true)", "not a certificate"),
        (lambda content: content.replace(b"certificate 1", b"certificate 9"), "has version 9"),
        (lambda content: content + b"\n", "data follows"),
        (lambda content: content[:-1] + bytes([content[-1] ^ 1]), "checksum"),
        (lambda content: content.replace(b'"real"', b'"float16"'), "does not describe a part"),
        (lambda content: content.replace(b'"1/', b'"-1/'), "negative"),
        (lambda content: content.replace(b"], 2]", b"], 999999999]"), "past the limits"),
        (lambda content: with_section(0, b"\xff" * 80), "past the limits"),
        (lambda content: with_section(3, b"\0" * 8), "shorter than its counts"),
        (lambda content: with_section(5, b"1:1/0\n" * 4), "malformed"),
        (lambda content: with_section(5, b"1:1/1\n"), "number of exact lists"),
    ],
)
def test_damage_is_named(damage, cause):
    with pytest.raises(InputError, match=cause):
        decode(damage(SAMPLE.read_bytes()))


def header_of(content):
    return json.loads(content.split(b"\n", 2)[1])


def with_lowering(content, lowering):
    magic, _, body = content.split(b"\n", 2)
    header = header_of(content) | {"lowering": lowering}
    return b"\n".join([magic, json.dumps(header).encode(), body])


@pytest.mark.parametrize("version", [SAMPLE.read_bytes, as_version_2])
def test_the_first_lowering_may_be_stated_and_is_never_written(version):
    assert "lowering" not in header_of(version())
    absent, stated = decode(version()), decode(with_lowering(version(), 1))
    assert absent.lowering == 1
    assert content_of(stated) == content_of(absent)
    assert "lowering" not in header_of(encode(stated))


@pytest.mark.parametrize("version", [SAMPLE.read_bytes, as_version_2])
def test_a_later_lowering_asks_for_an_upgrade(version):
    later = LOWERING + 1
    written = encode(replace(decode(version()), lowering=later))
    for content in with_lowering(version(), later), written:
        with pytest.raises(InputError, match=f"lowering {later} .* upgrade"):
            decode(content)


@pytest.mark.parametrize("lowering", [0, -1, 1.0, 2.5, "1", True, None, [1]], ids=repr)
def test_a_malformed_lowering_is_damage(lowering):
    for content in SAMPLE.read_bytes(), as_version_2():
        with pytest.raises(InputError, match=r"damaged.* lowering"):
            decode(with_lowering(content, lowering))


def test_a_section_is_not_unpacked_past_its_counts():
    bomb = with_section(4, bytes(2**24))
    tracemalloc.start()
    with pytest.raises(InputError, match="longer than allowed"):
        decode(bomb)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2**20


def frame(data=b"", is_last=1, steps=0, hint_width=0, exact_bytes=0):
    packed = zlib.compress(data)
    return (
        struct.pack("<9I", len(packed), is_last, steps, 0, 0, hint_width, 0, 0, exact_bytes)
        + packed
    )


def with_frames(*frames):
    header = {"network": "a" * 64, "specification": "b" * 64, "function_error": "0"}
    header["parts"] = [[["real"], 1]]
    return f"netproof certificate 2\n{json.dumps(header)}\n".encode() + b"".join(frames)


@pytest.mark.parametrize(
    ("frames", "cause"),
    [
        ([frame(), frame()], "data follows"),
        ([frame(is_last=0)], "cut short"),
        ([frame(steps=2**31)], "past the limits"),
        ([frame(exact_bytes=2**26)], "past the limits"),
        ([frame(bytes(11), steps=1)], "shorter than its counts"),
        ([frame(bytes(2**20), steps=1)], "longer than allowed"),
        ([frame(is_last=0), frame(hint_width=1)], "differ in length"),
    ],
)
def test_damage_to_a_frame_is_named(frames, cause):
    with pytest.raises(InputError, match=cause):
        decode(with_frames(*frames))


PROOFS = Path(__file__).parents[1] / "proofs" / "samples"
TIGHT = PROOFS / "tight.onnx", PROOFS / "tight.toml"


@pytest.mark.parametrize("most_steps", [1, 2, 5])
@pytest.mark.parametrize("version", [1, 2])
def test_a_proof_that_is_read_in_pieces_is_the_same(monkeypatch, version, most_steps):
    stored = load_certificate(PROOFS / "tight.v1.cert")
    content = (PROOFS / "tight.v1.cert").read_bytes() if version == 1 else encode(stored)
    monkeypatch.setattr(pools, "BYTES_IN_MEMORY", 0)
    monkeypatch.setattr(sections, "_MOST_STEPS", most_steps)
    long = decode(content)
    assert max(len(p.steps) for p in long.parts[0].proofs[0].pieces()) <= most_steps
    parts = [Part(part.arithmetics, tuple(p.whole() for p in part.proofs)) for part in long.parts]
    assert content_of(stored) == content_of(Certificate(**vars(long) | {"parts": parts}))
    for reference in False, True:
        assert netproof.check(*TIGHT, long, reference=reference)


@pytest.mark.parametrize("version", [1, 2])
def test_a_bad_first_step_is_rejected_before_the_rest_is_in_memory(version):
    steps, stored = 2**23, load_certificate(PROOFS / "tight.v1.cert")
    regions = len(stored.parts[0].proofs)
    header = {"network": stored.network_digest, "specification": stored.specification_digest}
    header |= {"function_error": "0", "parts": [[["real"], regions]]}
    if version == 1:
        counts = np.zeros((regions, 5), "<u4")
        counts[0, 0] = steps
        data = pools.to_planes(counts, "<u4", 5), bytes(12 * steps), b"", b"", b"", b""
        body = [zlib.compress(section, 1) for section in data]
        header["sections"] = list(map(len, body))
    else:
        body = [frame(bytes(12 * steps), steps=steps), *[frame()] * (regions - 1)]
    content = f"netproof certificate {version}\n{json.dumps(header)}\n".encode() + b"".join(body)
    assert netproof.check(*TIGHT, stored, reference=True)  # so that the imports are done
    tracemalloc.start()
    checked = netproof.check(*TIGHT, decode(content))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert "malformed" in checked.reason and peak < 2**24


@pytest.mark.parametrize("reference", [False, True])
def test_a_frame_that_no_search_writes_is_rejected_unread(reference):
    stored = load_certificate(PROOFS / "tight.v1.cert")
    content = with_frames(frame(b"not as long as it says", steps=2**24))
    (proof,) = decode(content).parts[0].proofs
    parts = (Part(stored.parts[0].arithmetics, (proof,) * len(stored.parts[0].proofs)),)
    forged = Certificate(**vars(stored) | {"parts": parts})
    assert "malformed" in netproof.check(*TIGHT, forged, reference=reference).reason
