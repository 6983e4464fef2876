"""Outputs go through links and pipes, and never onto an input."""

import os
import subprocess
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import onnx
import pytest
from cli.cases import NETPROOF

import netproof
from netproof.formats.files import write_atomically

pytestmark = pytest.mark.usefixtures("xor")


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_a_link_is_written_through(link):
    Path("target").write_text("old")
    Path("target").chmod(0o600)
    link("target", "link")
    write_atomically(Path("link"), b"new")
    assert Path("link").samefile("target")
    assert (Path("target").read_text(), Path("target").stat().st_mode & 0o777) == ("new", 0o600)


def test_a_link_to_nothing_yet_is_kept():
    Path("link").symlink_to("later/target")
    write_atomically(Path("link"), b"new")
    assert Path("link").is_symlink() and Path("later/target").read_text() == "new"


def through_a_pipe(cli, *arguments):
    os.mkfifo("pipe")
    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(Path("pipe").read_bytes)
        assert cli(*arguments, "pipe").status == 0
    assert Path("pipe").is_fifo()
    return reading.result()


def test_a_certificate_goes_down_a_pipe(cli):
    proof = through_a_pipe(cli, "verify", "xor.onnx", "holds.vnnlib", "--certificate")
    Path("proof").write_bytes(proof)
    assert netproof.check("xor.onnx", "holds.vnnlib", "proof")


def test_a_pipe_gets_a_batchs_table_once(cli):
    Path("instances.csv").write_text("xor.onnx,holds.vnnlib\nxor.onnx,violated.vnnlib")
    lines = through_a_pipe(cli, "batch", "instances.csv", "--out").decode().splitlines()
    assert [line.split(",")[2] for line in lines] == ["verdict", "holds", "violated"]


def test_standard_output_that_is_a_file_keeps_all_that_was_written():
    Path("log").write_text("earlier\n")
    Path("link").symlink_to("/dev/stdout")
    with Path("log").open("ab") as log:
        arguments = ["verify", "xor.onnx", "holds.vnnlib", "--vnncomp-result=link"]
        subprocess.run([*NETPROOF, *arguments], stdout=log)
    assert Path("log").read_text().startswith("earlier\nunsat\nholds\n")


@pytest.fixture
def inputs():
    """side.onnx keeps its weights in weights.c, so that every command takes the name."""
    options = {"save_as_external_data": True, "location": "weights.c", "size_threshold": 0}
    onnx.save(onnx.load("xor.onnx"), "side.onnx", **options)
    Path("model.c").symlink_to("side.onnx")
    Path("claim.c").hardlink_to("holds.vnnlib")
    Path("instances.csv").write_text("side.onnx,holds.vnnlib")
    before = {path: path.read_bytes() for path in Path().iterdir()}
    yield
    assert {path: path.read_bytes() for path in Path().iterdir()} == before


@pytest.mark.parametrize("out", ["weights.c", "model.c", "claim.c"])
@pytest.mark.parametrize(
    "command",
    [
        "verify side.onnx holds.vnnlib --certificate",
        "verify side.onnx holds.vnnlib --vnncomp-result",
        "radius side.onnx holds.vnnlib --out",
        "export side.onnx --spec holds.vnnlib --out",
        "batch instances.csv --fresh --out",
    ],
)
def test_no_command_replaces_an_input(cli, inputs, command, out):
    ran = cli(*command.split(), out)
    assert ran.status == 2 and "would replace the input" in ran.err


def test_no_function_replaces_an_input(inputs):
    network = netproof.load("side.onnx")
    for call in (
        lambda: netproof.verify(network, "holds.vnnlib", certificate="weights.c"),
        lambda: netproof.verify("side.onnx", "holds.vnnlib", certificate="./side.onnx"),
        lambda: netproof.export(network, "weights.c"),
    ):
        with pytest.raises(netproof.InputError, match="would replace the input"):
            call()


def test_training_does_not_replace_its_claim():
    text = "inputs = 1\noutputs = 2\n[[region]]\nbounds = [[0, 1]]\nclass = 0"
    Path("claim.toml").write_text(text)
    with pytest.raises(netproof.InputError, match="would replace the input"):
        netproof.train("claim.toml", steps=1, out="claim.toml")


@pytest.mark.parametrize("option", ["--certificate", "--vnncomp-result"])
def test_the_verdict_is_printed_though_an_output_cannot_be_written(cli, xor, option):
    ran = cli("verify", "xor.onnx", "holds.vnnlib", option, "/dev/full", "--json")
    assert (ran.status, ran.json["verdict"]) == (2, "holds")
    assert "/dev/full: cannot be written" in ran.err and "Saved" not in ran.err


def test_export_prints_its_verdict_though_the_source_cannot_be_written(cli, xor):
    ran = cli("export", "xor.onnx", "--spec=holds.vnnlib", "--out=xor.onnx/net.c")
    assert (ran.status, ran.out.split()[0]) == (2, "holds")
