"""Standing in for decord. Each test has a process of its own, since the alias is for good."""

import os
import subprocess
import sys
import sysconfig
import venv

import pytest

import pydecode
from tests.corpus import video
from tests.helpers import ROOT, run_python

PATHS = {
    "decord": "VideoReader VideoLoader AudioReader AVReader cpu gpu bridge logging nd ndarray"
    " DECORDError DECORDLimitReachedError ALL",
    "decord.video_reader": "VideoReader",
    "decord.video_loader": "VideoLoader",
    "decord.audio_reader": "AudioReader",
    "decord.av_reader": "AVReader",
    "decord.ndarray": "NDArray DECORDContext cpu gpu context array empty from_dlpack"
    " zerocopy_from_numpy",
    "decord.bridge": "set_bridge reset_bridge use_torch use_tensorflow use_mxnet use_tvm"
    " bridge_in bridge_out",
    "decord.bridge.torchdl": "to_torch from_torch",
    "decord.bridge.tf": "to_tensorflow from_tensorflow",
    "decord.bridge.mxnet": "to_mxnet from_mxnet",
    "decord.bridge.tvm": "to_tvm from_tvm",
    "decord._ffi.base": "DECORDError DECORDLimitReachedError",
    "decord._ffi.ndarray": "DECORDContext",
    "decord._ffi.runtime_ctypes": "DECORDContext",
    "decord.base": "DECORDError ALL",
    "decord.logging": "set_level QUIET PANIC FATAL CRITICAL ERROR WARNING INFO VERBOSE DEBUG TRACE",
}


@pytest.fixture
def other_decord(tmp_path):
    """An environment in which a decord of another version is installed."""
    (tmp_path / "decord").mkdir()
    (tmp_path / "decord/__init__.py").write_text("__version__ = '0.4.2'")
    (tmp_path / "decord/data.py").write_text("")
    (tmp_path / "decord-0.4.2.dist-info").mkdir()
    (tmp_path / "decord-0.4.2.dist-info/METADATA").write_text("Name: decord\nVersion: 0.4.2\n")
    return {**os.environ, "PYTHONPATH": str(tmp_path)}


def test_every_path_leads_to_pydecodes_own_objects(other_decord):
    program = f"""
        import importlib, importlib.metadata, importlib.util, operator, sys, types
        import pydecode

        assert importlib.metadata.version("decord") == "0.4.2"
        pydecode.alias_as_decord()
        import decord
        finders = list(sys.meta_path)
        pydecode.alias_as_decord()
        assert sys.meta_path == finders and importlib.reload(decord) is decord

        for path, names in {PATHS!r}.items():
            module = importlib.import_module(path)
            assert importlib.util.find_spec(path).name == module.__name__ == path
            follow = lambda root: operator.attrgetter(path[7:])(root) if path[7:] else root
            assert follow(decord) is module
            for name in names.split():
                ours, aliased = getattr(follow(pydecode), name), getattr(module, name)
                assert ours is aliased or isinstance(ours, types.ModuleType), (path, name)

        assert decord.nd is decord.ndarray and decord.ALL == "__ALL__"
        assert not hasattr(decord.bridge, "decord_bridge")
        assert importlib.util.find_spec("decord.data") is None
        assert importlib.metadata.version("numpy") == sys.modules["numpy"].__version__
        assert not {{"torch", "tensorflow", "pydecode._devices.cuda"}} & set(sys.modules)
        print(decord.__version__, decord._ffi.base.__version__, pydecode.__version__)
        print(importlib.metadata.version("decord"))
    """
    versions = run_python(program, env=other_decord).split()
    assert versions == ["0.6.0", "0.6.0", pydecode.__version__, "0.6.0"]


def test_a_decord_that_is_already_imported_is_reported(other_decord, tmp_path):
    program = """
        import decord, pydecode
        try:
            pydecode.alias_as_decord()
        except RuntimeError as error:
            print(error)
    """
    assert f"already imported ({tmp_path}" in run_python(program, env=other_decord)


@pytest.mark.skipif(sys.platform != "linux", reason="macOS has no flat namespace of symbols")
def test_ffmpegs_symbols_stay_out_of_the_global_namespace():
    program = "import ctypes, pydecode; print(hasattr(ctypes.CDLL(None), 'avcodec_open2'))"
    assert run_python(program) == "False\n"


@pytest.mark.parametrize(("subprocesses", "version"), [(False, "0.4.2"), (True, "0.6.0")])
def test_child_processes_are_reached_only_on_request(other_decord, subprocesses, version):
    program = f"""
        import multiprocessing, subprocess, sys, pydecode

        pydecode.alias_as_decord(subprocesses={subprocesses})
        asked = "__import__('importlib.metadata').metadata.version('decord')"
        both = asked + ", __import__('decord').__version__"
        for method in "spawn", "forkserver":
            with multiprocessing.get_context(method).Pool(1) as pool:
                print(*pool.apply(eval, (both,)), flush=True)
        subprocess.run([sys.executable, "-c", f"print({{both}})"], check=True)
    """
    assert run_python(program, env=other_decord).split() == [version] * 6


def test_the_shim_wheel_satisfies_pip_and_serves_imports(tmp_path):
    def run(*command):
        result = subprocess.run(command, env=environment, capture_output=True, text=True)
        assert result.returncode == 0, result.stderr
        return result.stdout.strip()

    pytest.importorskip("pip")
    folders = str(ROOT), sysconfig.get_path("platlib")
    environment = {**os.environ, "PYTHONPATH": os.pathsep.join(folders)}
    wheel = run(sys.executable, "-m", "pydecode.compat", tmp_path)
    venv.create(tmp_path / "venv", symlinks=True)
    python = tmp_path / "venv/bin/python"
    install = python, "-m", "pip", "install", "--no-index", "--disable-pip-version-check"
    run(*install, wheel)
    assert "already satisfied" in run(*install, "decord>=0.4.1")
    program = "import sys; from decord.video_reader import VideoReader as V; print(V(sys.argv[1]))"
    assert run(python, "-c", program, video("h264_plain")).endswith(": 100 frames>")


def test_ffmpeg_prints_only_after_a_level_is_set(capfd):
    def printed():
        with pytest.raises(RuntimeError):
            pydecode.VideoReader(video("no_moov"))
        return capfd.readouterr().err

    assert printed() == ""
    try:
        pydecode.logging.set_level()
        assert "moov atom not found" in printed()
    finally:
        pydecode.logging.set_level(pydecode.logging.QUIET)
    assert printed() == ""
